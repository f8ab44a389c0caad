millrace_benchmark(link SOURCES link_bench.cpp LIBS millrace_net)
