millrace_library(base SOURCES files.cpp PUBLIC millrace_reactor PRIVATE millrace_topo fmt::fmt)
millrace_optimise_lightly(millrace_base)
