millrace_plugin(stand_ins stand_ins_plugin.cpp)
target_compile_options(stand_ins PRIVATE -O0)

# storm_tests(MODULE LABEL CLASS...) makes a test of each class of MODULE_test.py.
function(storm_tests module label)
  set(path ${CMAKE_CURRENT_SOURCE_DIR})
  foreach(folder tests/agent tests/cluster tests/console bench/peers tests)
    string(APPEND path ":${PROJECT_SOURCE_DIR}/${folder}")
  endforeach()
  millrace_plugin_tests(Storm ${module} ${label} STAND_INS_PLUGIN=$<TARGET_FILE:stand_ins> ${path} ${ARGN})
endfunction()

storm_tests(shell quick Bolts Spouts)
storm_tests(shell_faults quick Faults Lives)
storm_tests(watched quick Capacity OnACluster)
storm_tests(flux quick Reading Mapping Running)
storm_tests(connectors quick LocalFiles)
storm_tests(judged slow BesideStorm)
storm_tests(connectors slow KafkaTopologies HdfsTopologies)
