millrace_library(topo
  SOURCES block.cpp cgroup.cpp cpu_pool.cpp cpu_shares.cpp diagnostics.cpp graph.cpp interfaces.cpp
          links.cpp machine.cpp validate_assignment.cpp
          options.cpp order.cpp paths.cpp plan.cpp source_text.cpp text.cpp validate.cpp
          validate_component.cpp validate_config.cpp validate_nodes.cpp validate_shape.cpp
          validate_streams.cpp values.cpp variables.cpp yaml_reader.cpp yaml_tree.cpp
  PRIVATE fmt::fmt yaml-cpp PkgConfig::hwloc PkgConfig::xxhash)
# Nothing here is on the data path, so a quick build is worth more than optimising.
target_compile_options(millrace_topo PRIVATE -O1)
