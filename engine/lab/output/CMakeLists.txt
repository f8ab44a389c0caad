millrace_library(lab_output
  SOURCES chart.cpp hgrm.cpp host_settings.cpp html.cpp json_writer.cpp plots.cpp result_json.cpp
          result_tables.cpp summary.cpp table.cpp wording.cpp
          comparison.cpp json_tree.cpp mismatches.cpp result_reader.cpp statistics.cpp
  PUBLIC millrace_alloc millrace_topo
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
millrace_optimise_lightly(millrace_lab_output)
