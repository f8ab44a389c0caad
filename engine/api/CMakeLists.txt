millrace_library(api
  SOURCES collector.cpp component.cpp config.cpp event_time.cpp metrics.cpp topology_builder.cpp
          tuple.cpp
  PUBLIC millrace_alloc millrace_reactor millrace_topo
  PRIVATE absl::time)
