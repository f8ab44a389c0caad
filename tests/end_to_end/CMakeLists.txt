add_library(sandbox STATIC namespaces.cpp sandbox.cpp)
target_link_libraries(sandbox PUBLIC millrace_alloc GTest::gtest)
target_compile_definitions(sandbox PRIVATE MILLRACE_PROGRAM="$<TARGET_FILE:millrace>"
                                           MILLRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
millrace_test_code(sandbox)
add_dependencies(sandbox millrace)

millrace_test(end_to_end
  SOURCES process_test.cpp rejoin_test.cpp restart_test.cpp state_test.cpp wordcount_test.cpp
  LIBS sandbox nlohmann_json::nlohmann_json)

millrace_test(example_programs SOURCES examples_test.cpp LIBS sandbox nlohmann_json::nlohmann_json)
target_compile_definitions(example_programs_test
  PRIVATE MILLRACE_EXAMPLES="$<TARGET_FILE_DIR:word_count>")
add_dependencies(example_programs_test rolling_top upper_case word_count word_count_two_nodes)

millrace_test(trades SOURCES sandbox.cpp trades_test.cpp LIBS millrace_alloc nlohmann_json::nlohmann_json)
target_compile_definitions(trades_test PRIVATE MILLRACE_PROGRAM="$<TARGET_FILE:millrace>")
add_dependencies(trades_test millrace)

millrace_test(feed_bars SOURCES feed_test.cpp LIBS sandbox nlohmann_json::nlohmann_json)

add_test(NAME NumaGuest.ThreadsAndPoolsAreNearTheNics
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/numa_guest_test.sh $<TARGET_FILE:millrace> ${MILLRACE_SANITIZE})
set_tests_properties(NumaGuest.ThreadsAndPoolsAreNearTheNics
                     PROPERTIES LABELS slow TIMEOUT 1200 RUN_SERIAL ON)

millrace_test(relay SOURCES relay_test.cpp LIBS sandbox)
millrace_test(relay_gigabyte SOURCES relay_gigabyte_test.cpp LIBS sandbox LABEL slow)

millrace_test(exactly_once SOURCES exactly_once_test.cpp LIBS sandbox SLOW "AHundredKills/*")
millrace_test(channel_program SOURCES channel_scenarios_test.cpp channel_tool_test.cpp LIBS sandbox)
millrace_plugin(picky picky_plugin.cpp)
target_compile_options(picky PRIVATE -O0)
target_compile_definitions(channel_program_test PRIVATE PICKY_PLUGIN="$<TARGET_FILE:picky>")
add_dependencies(channel_program_test picky)

millrace_test(bench_program SOURCES bench_test.cpp LIBS sandbox millrace_lab_output)
millrace_plugin(stall stall_plugin.cpp)
target_compile_options(stall PRIVATE -O0)
target_compile_definitions(bench_program_test PRIVATE STALL_PLUGIN="$<TARGET_FILE:stall>")
add_dependencies(bench_program_test stall)
