millrace_test(reactor SOURCES reactor_test.cpp LIBS millrace_reactor)
millrace_test(dpdk SOURCES dpdk_test.cpp LIBS millrace_net)
