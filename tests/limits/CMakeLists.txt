# A test for each class of limits_test.py: the page's inventory, and its sections.
set(path ${CMAKE_CURRENT_SOURCE_DIR})
foreach(folder tests/agent bench/peers tests)
  string(APPEND path ":${PROJECT_SOURCE_DIR}/${folder}")
endforeach()
foreach(class Inventory TopologyFiles Tuples FileSources LiveSourcesAndFeeds Scripting Windows
              Channels State WritingFiles OtherLanguages FluxFiles FlumeAgents HdfsKafkaAndSql
              TheLink Ports ACluster TheConsole Benchmarks)
  add_test(NAME Limits.${class} COMMAND python3 -B -W ignore -m unittest limits_test.${class})
  set_tests_properties(Limits.${class} PROPERTIES
    TIMEOUT 400 LABELS slow ENVIRONMENT "MILLRACE=$<TARGET_FILE:millrace>;PICKY_PLUGIN=$<TARGET_FILE:picky>;PYTHONPATH=${path}")
endforeach()
