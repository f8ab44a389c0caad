millrace_library(reactor
  SOURCES doorbell.cpp reactor_plain.cpp reactor_queue.cpp reactor_uring.cpp
  PUBLIC millrace_alloc
  PRIVATE PkgConfig::uring)
