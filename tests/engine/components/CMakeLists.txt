add_library(components_test_models STATIC models.cpp)
target_link_libraries(components_test_models PUBLIC millrace_components)

add_library(components_test_support STATIC support.cpp)
target_link_libraries(components_test_support PUBLIC millrace_components topo_test_support GTest::gmock)
target_compile_options(components_test_support PRIVATE -O1)

millrace_test(components
  SOURCES count_test.cpp lines_test.cpp lines_stream_test.cpp parsers_test.cpp split_test.cpp
          write_test.cpp
  LIBS components_test_models components_test_support nlohmann_json::nlohmann_json)
foreach(parser line_scanner torn_record words)
  millrace_fuzzer(${parser} SOURCES ${parser}_fuzz.cpp LIBS components_test_models)
endforeach()

millrace_test(scripting
  SOURCES filter_test.cpp
  LIBS components_test_support PkgConfig::luajit)
add_subdirectory(records)

add_library(live_sources_test_models STATIC live_models.cpp)
target_link_libraries(live_sources_test_models PUBLIC millrace_components)
millrace_test(live_sources
  SOURCES generate_test.cpp live_parsers_test.cpp tcp_test.cpp udp_test.cpp
  LIBS live_sources_test_models components_test_support)
foreach(parser generator_expression line_splitter socket_address)
  millrace_fuzzer(${parser} SOURCES ${parser}_fuzz.cpp LIBS live_sources_test_models)
endforeach()

add_subdirectory(windows)
