millrace_library(topo
  SOURCES options.cpp
  PRIVATE fmt::fmt yaml-cpp PkgConfig::hwloc PkgConfig::xxhash)
