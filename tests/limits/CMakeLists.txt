millrace_plugin(limits_plugin limits_plugin.cpp)
target_compile_options(limits_plugin PRIVATE -O1)

# A test for each class of limits_test.py: the page's inventory, and its sections.
set(path ${CMAKE_CURRENT_SOURCE_DIR})
foreach(folder tests/agent bench/peers tests)
  string(APPEND path ":${PROJECT_SOURCE_DIR}/${folder}")
endforeach()
foreach(class Inventory TopologyFiles Tuples FileSources LiveSourcesAndFeeds Scripting Windows
              Channels State WritingFiles OtherLanguages FluxFiles FlumeAgents HdfsKafkaAndSql
              TheLink Ports ACluster TheConsole Benchmarks TheCApi PackedObjects)
  add_test(NAME Limits.${class} COMMAND python3 -B -W ignore -m unittest limits_test.${class})
  set_tests_properties(Limits.${class} PROPERTIES
    TIMEOUT 900 LABELS slow
    ENVIRONMENT "MILLRACE=$<TARGET_FILE:millrace>;MILLRACE_SANITIZE=${MILLRACE_SANITIZE};LIMITS_PLUGIN=$<TARGET_FILE:limits_plugin>;PICKY_PLUGIN=$<TARGET_FILE:picky>;PYTHONPATH=${path}")
endforeach()
