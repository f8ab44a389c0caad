millrace_test(ip SOURCES ip_test.cpp packet_test.cpp LIBS millrace_ip)
millrace_test(reactor SOURCES reactor_test.cpp LIBS millrace_reactor)
millrace_test(kernel SOURCES kernel_feed_test.cpp kernel_link_test.cpp LIBS millrace_kernel_link)
millrace_test(dpdk SOURCES dpdk_test.cpp dpdk_cable_test.cpp dpdk_feed_test.cpp dpdk_start_test.cpp
              LIBS millrace_net)
millrace_test(link SOURCES link_simulation_test.cpp link_test.cpp link_wire_test.cpp
              LIBS millrace_link PkgConfig::crypto)
millrace_fuzzer(link SOURCES link_fuzz.cpp LIBS millrace_link)
millrace_fuzzer(packet SOURCES packet_fuzz.cpp LIBS millrace_ip)
millrace_fuzzer(device_name SOURCES device_name_fuzz.cpp LIBS millrace_dpdk)

target_compile_definitions(dpdk_test PRIVATE MILLRACE_IS_DPDK_24=$<VERSION_GREATER_EQUAL:${dpdk_VERSION},24.11.8>)
