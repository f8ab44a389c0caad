# What a program with spouts and bolts of its own links.
millrace_library(embed
  SOURCES local_cluster.cpp registry_for.cpp
  PUBLIC millrace_run)
target_compile_options(millrace_embed PRIVATE -O1)
