millrace_test(serializers
  SOURCES serializer_plan_test.cpp serializer_limits_test.cpp serializers_test.cpp
  LIBS millrace_plugins topo_test_support)
millrace_fuzzer(unpack SOURCES unpack_fuzz.cpp LIBS millrace_api)
millrace_fuzzer(library SOURCES library_fuzz.cpp LIBS millrace_plugins)

foreach(plugin trial unresolved)
  millrace_plugin(${plugin} ${plugin}_plugin.cpp)
  target_compile_options(${plugin} PRIVATE -O0)
endforeach()
millrace_test(plugin SOURCES plugin_test.cpp ../../end_to_end/sandbox.cpp LIBS fmt::fmt)
target_compile_definitions(plugin_test PRIVATE
  MILLRACE_PROGRAM="$<TARGET_FILE:millrace>" SHOP_PLUGIN="$<TARGET_FILE:shop>"
  LEDGER_PLUGIN="$<TARGET_FILE:ledger>"
  TRIAL_PLUGIN="$<TARGET_FILE:trial>" UNRESOLVED_PLUGIN="$<TARGET_FILE:unresolved>"
  API_ARCHIVES="$<TARGET_FILE:millrace_api> $<TARGET_FILE:millrace_alloc> $<TARGET_FILE:millrace_topo> $<TARGET_FILE:millrace_reactor>")
add_dependencies(plugin_test millrace ledger shop trial unresolved)
millrace_test(keyed_state SOURCES keyed_state_test.cpp LIBS millrace_api)
