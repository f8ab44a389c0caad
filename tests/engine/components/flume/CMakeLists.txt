add_library(flume_test_models STATIC connector_models.cpp models.cpp spool_models.cpp)
target_link_libraries(flume_test_models PUBLIC millrace_agent millrace_verbs millrace_runtime
                                               millrace_hdfs millrace_shell millrace_remote_channels topo_test_support
                                               absl::strings ZLIB::ZLIB)
millrace_test_code(flume_test_models)

millrace_test(flume SOURCES connectors_test.cpp parsers_test.cpp reader_test.cpp LIBS flume_test_models)
set(parsers avro_rpc)
if(MILLRACE_FUZZ)
  list(APPEND parsers avro_file date_pattern flume_file flume_log hadoop_config hdfs_journal http jaas
                      java_regex key_store netcat path_pattern remote_note spool_file sql_url syslog
                      tail_positions topology)
endif()
foreach(parser ${parsers})
  millrace_fuzzer(${parser} SOURCES fuzz.cpp LIBS flume_test_models)
endforeach()
