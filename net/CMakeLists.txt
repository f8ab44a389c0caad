millrace_library(reactor
  SOURCES doorbell.cpp
  PUBLIC millrace_alloc
  PRIVATE PkgConfig::uring)
