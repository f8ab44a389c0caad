#!/usr/bin/env bash
# Usage: numa_guest_test.sh PROGRAM [SANITIZERS]
# In the emulated two-socket server of scripts/numa-guest, two nodes exchange tuples over its two
# vfio-pci NICs, and the guest's kernel says where their threads and their memory are.
set -euo pipefail
export LC_ALL=C

# The NICs are on NUMA node 1, which has CPUs 2 and 3. A CPU of each NUMA node is isolated, so only
# the NICs can account for the choice of 2 over 1.
if [[ $1 != --inside ]]; then
  # Shadow memory takes all the addresses that a narrower IOMMU can map.
  if [[ -n ${2:-} ]]; then export IOMMU_BITS=48; fi
  KERNEL_ARGUMENTS=isolcpus=1,3 LIMIT_S=800 exec "$(dirname -- "$0")/../../scripts/numa-guest" \
    "$(printf '%q ' "$(realpath -- "$0")" --inside "$(realpath -- "$1")" "${2:-}")"
fi
millrace=$2 sanitizers=$3
cd "$TMPDIR"

fail() {
  echo "FAILED: $*"
  tail -n 40 -- *.log
  exit 1
}

# expect WHAT WANTED FOUND
expect() {
  [[ $2 == "$3" ]] || fail "$1: wanted '$2', found '$3'"
  echo "ok: $1: $3"
}

# The CPUs that each engine thread of these processes may run on, and the one that it last ran on.
engine_cpus() {
  local pid task
  for pid in "$@"; do
    for task in "/proc/$pid/task/"*; do
      [[ $(<"$task/comm") == core-* ]] || continue
      echo "$(awk '/^Cpus_allowed_list/ {print $2}' "$task/status")@$(cut -d' ' -f39 "$task/stat")"
    done
  done | sort | paste -sd' '
}

# numa_nodes PID PATTERN lists the NUMA nodes that hold pages of the mappings that match.
numa_nodes() {
  grep -E "$2" "/proc/$1/numa_maps" | grep -oE ' N[0-9]+=' | tr -d ' N=' | sort -u | paste -sd' '
}

check_memory() {
  local pid
  for pid in "$@"; do
    grep -E ' huge | prefer:' "/proc/$pid/numa_maps" | cut -d' ' -f2- | sed 's/seg_[0-9-]*/seg/' |
      sort | uniq -c >"maps-$pid.log"
    expect "NUMA nodes of its huge pages" 1 "$(numa_nodes "$pid" ' huge ')"
    expect "NUMA nodes of DPDK's pools" 1 "$(numa_nodes "$pid" 'memfd:.* huge ')"
    if [[ -z $sanitizers ]]; then # They replace jemalloc.
      expect "NUMA nodes of its arenas" 1 "$(numa_nodes "$pid" ' prefer:[0-9]+ anon=')"
    fi
    rm "maps-$pid.log"
  done
}

# The nodes must have been started. The input stays open, so that they can be looked at.
feed() {
  exec 3<>input
  cat text >&3 &
  local deadline=$((SECONDS + 300))
  until cmp -s output words; do
    ((SECONDS < deadline)) || fail "the words did not all come back"
    kill -0 "$@" 2>/dev/null || fail "a node ended early"
    sleep 1
  done
}

finish() {
  local pid
  exec 3>&-
  for pid in "$@"; do wait "$pid" || fail "a run exited with status $?"; done
  cmp output words || fail "the output changed at the end"
  rm output
}

cat >there-and-back.yaml <<'YAML'
nodes:
  a: {device: "0000:81:00.0", address: "10.77.0.1:7400"}
  b: {device: "0000:82:00.0", address: "10.77.0.2:7400"}
spouts:
  lines: {type: lines, path: input, node: a}
bolts:
  words: {type: split, from: lines, node: b}
  out: {type: write, from: words, node: a, path: output, format: raw}
config: {message_timeout: 10min, peer_timeout: 5min}
YAML
seq -f 'w%g' 40000 >words
paste -d' ' - - - - - - - - <words >text
mkfifo input

echo "Started together, the nodes share out the NICs' NUMA node."
"$millrace" run there-and-back.yaml 2>both.log &
launcher=$!
feed "$launcher"
mapfile -t nodes < <(grep -lx "PPid:.$launcher" /proc/[0-9]*/status 2>/dev/null | cut -d/ -f3)
expect "CPUs of the engine threads" "2@2 3@3" "$(engine_cpus "${nodes[@]}")"
check_memory "${nodes[@]}"
finish "$launcher"

echo "Started apart, each has as much of it as it can use."
"$millrace" run there-and-back.yaml --node a 2>a.log &
a=$!
"$millrace" run there-and-back.yaml --node b 2>b.log &
b=$!
feed "$a" "$b"
expect "CPUs of node a" "2@2 3@3" "$(engine_cpus "$a")"
expect "CPU of node b, the isolated one" "3@3" "$(engine_cpus "$b")"
check_memory "$a" "$b"
finish "$a" "$b"
