millrace_benchmark(link SOURCES link_bench.cpp LIBS millrace_net)
millrace_benchmark(log SOURCES log_bench.cpp LIBS millrace_channel)
