millrace_test(lab_output
  SOURCES compare_test.cpp host_settings_test.cpp result_json_test.cpp samples.cpp showing_test.cpp
  LIBS millrace_lab_output millrace_run topo_test_support)
millrace_fuzzer(bench_result SOURCES bench_result_fuzz.cpp LIBS millrace_lab_output)
