millrace_library(verbs
  SOURCES check.cpp components.cpp load.cpp plan.cpp
  PUBLIC millrace_topo
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# Nothing here is on the data path, so a quick build is worth more than optimising.
target_compile_options(millrace_verbs PRIVATE -O1)
