millrace_test(embed
  SOURCES api_test.cpp complaints_test.cpp pinned_test.cpp tracking_test.cpp watermark_test.cpp
  LIBS millrace_embed)
