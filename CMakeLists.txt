cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 LANGUAGES CXX)

option(MILLRACE_TESTS "Define the test and benchmark targets" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_FUZZ "Define the libFuzzer targets (needs Clang)" OFF)
set(MILLRACE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)
include(cmake/plugin.cmake)

add_subdirectory(alloc)
add_subdirectory(topo)
add_subdirectory(net)
add_subdirectory(engine)
add_subdirectory(examples/plugin)

if(MILLRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
