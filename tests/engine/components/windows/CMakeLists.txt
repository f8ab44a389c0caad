millrace_test(windows
  SOURCES join_test.cpp top_dedupe_test.cpp window_model_test.cpp window_test.cpp
  LIBS components_test_support)
millrace_fuzzer(compute SOURCES compute_fuzz.cpp LIBS millrace_components fmt::fmt)
