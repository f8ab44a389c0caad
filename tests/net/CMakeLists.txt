millrace_test(reactor SOURCES reactor_test.cpp LIBS millrace_reactor)
