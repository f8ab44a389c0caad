millrace_library(api
  SOURCES tuple.cpp
  PUBLIC millrace_alloc millrace_reactor millrace_topo)
