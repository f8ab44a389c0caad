millrace_test(embed
  SOURCES api_test.cpp complaints_test.cpp pinned_test.cpp tracking_test.cpp watermark_test.cpp
  LIBS millrace_embed)

millrace_test(builder_plugin SOURCES builder_plugin_test.cpp LIBS millrace_embed)
millrace_export_api(builder_plugin_test)
target_compile_definitions(builder_plugin_test PRIVATE SHOP_PLUGIN="$<TARGET_FILE:shop>")
add_dependencies(builder_plugin_test shop)
