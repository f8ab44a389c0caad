millrace_test(end_to_end
  SOURCES process_test.cpp restart_test.cpp sandbox.cpp wordcount_test.cpp
  LIBS millrace_alloc nlohmann_json::nlohmann_json)
target_compile_definitions(end_to_end_test PRIVATE MILLRACE_PROGRAM="$<TARGET_FILE:millrace>")
add_dependencies(end_to_end_test millrace)
