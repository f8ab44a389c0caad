add_library(records_test_properties STATIC properties.cpp)
target_link_libraries(records_test_properties PUBLIC millrace_components)

millrace_test(records
  SOURCES csv_test.cpp record_spout_test.cpp values_test.cpp
  LIBS records_test_properties components_test_support fmt::fmt)
foreach(parser csv json_values numbers)
  millrace_fuzzer(${parser} SOURCES ${parser}_fuzz.cpp LIBS records_test_properties)
endforeach()
