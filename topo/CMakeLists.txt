millrace_library(topo
  SOURCES diagnostics.cpp options.cpp paths.cpp text.cpp
  PRIVATE fmt::fmt yaml-cpp PkgConfig::hwloc PkgConfig::xxhash)
# Nothing here is on the data path, so a quick build is worth more than optimising.
target_compile_options(millrace_topo PRIVATE -O1)
