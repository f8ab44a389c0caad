"""What the manual shows and these tests do not run, each with the reason."""

NOT_RUN = {
    "scripts/demo": "installs packages, and builds for minutes",
    "scripts/test": "runs these tests",
    "scripts/build": "installs packages, and builds for minutes",
    "scripts/build millrace shop": "the build has made both",
    "ninja -C build word_count": "the build has made it",
    "apt-get install dpdk openssl pciutils": "installs packages",
    "scripts/package": "builds for minutes; the release tests run it",
    "sudo apt install ./build/millrace_*.deb": "changes the host; the release tests do it in a clean root",
    "scripts/build installable": "the build has made it",
    "sudo cmake --install build": "changes the host; the release tests install to a prefix of their own",
    "cmake -S shop -B shop/build && cmake --build shop/build": "needs an installation; the release tests run it",
    "ctest --test-dir shop/build": "likewise",
    "sudo systemctl enable --now millrace-coordinator millrace-supervisor": "needs systemd, which tests/release/in-clean-roots boots",
    "lspci -D | grep -i ethernet": "needs a NIC",
    "cat /sys/bus/pci/devices/0000:81:00.0/local_cpulist": "needs that NIC",
    "ip link set enp129s0f0 down": "takes a NIC down",
    "modprobe vfio-pci": "loads a module",
    "dpdk-devbind.py --bind vfio-pci 0000:81:00.0": "binds a NIC",
    "scp -p /etc/millrace.key B:/etc/": "needs another host",
    "sudo scripts/tune-host orders.yaml --apply": "changes the host",
    "sudo scripts/tune-host --undo": "changes the host",
}

# Blocks with no language that no command prints.
NOT_PRINTED = {
    "== memif ==>": "a diagram",
    "_ intake _": "a diagram",
    "intel_iommu=on": "the kernel's command line",
}
