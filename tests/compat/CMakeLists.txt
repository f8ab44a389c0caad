millrace_test(frozen SOURCES frozen_test.cpp LIBS millrace_cluster millrace_lab)

# Built as a user would build them, with no precompiled header to hide a missing include.
millrace_plugin(compat_plugin api/v0_1/plugin.cpp)
add_executable(compat_api api/v0_1/builder.cpp api/v0_1/io.cpp api/v0_1/main.cpp api/v0_1/state.cpp
                          api/v0_1/tasks.cpp api/v0_1/values.cpp)
target_link_libraries(compat_api PRIVATE millrace::millrace)
millrace_export_api(compat_api)
foreach(target compat_api compat_plugin)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
add_test(NAME Compat.Api COMMAND compat_api $<TARGET_FILE:compat_plugin>)
set_tests_properties(Compat.Api PROPERTIES TIMEOUT 180 LABELS quick)

foreach(test compat_test.Frozen compat_test.Configs compat_test.Formats foreign_test.Foreign
             answers_test.Routes answers_test.ClusterRoutes)
  cmake_path(GET test EXTENSION class)
  add_test(NAME Compat${class} COMMAND python3 -B -W ignore -m unittest ${test})
  set_tests_properties(Compat${class} PROPERTIES
    TIMEOUT 400 LABELS quick
    ENVIRONMENT "MILLRACE=$<TARGET_FILE:millrace>;COMPAT_PLUGIN=$<TARGET_FILE:compat_plugin>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/bench/peers:${PROJECT_SOURCE_DIR}/tests")
endforeach()
