millrace_library(verbs
  SOURCES check.cpp components.cpp convert.cpp load.cpp plan.cpp plan_picture.cpp
  PUBLIC millrace_topo
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# Nothing here is on the data path, so a quick build is worth more than optimising.
millrace_optimise_lightly(millrace_verbs)

# The files that `millrace new` writes become string literals.
file(GLOB project_files CONFIGURE_DEPENDS project/*.in project/.*.in)
list(REMOVE_DUPLICATES project_files)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${project_files})
set(project_entries "")
foreach(path ${project_files})
  string(REGEX REPLACE ".*/(.*)\\.in$" "\\1" name ${path})
  file(READ ${path} text)
  string(APPEND project_entries "      {\"${name}\", R\"file(${text})file\"},\n")
endforeach()
configure_file(project_files.cpp.in project_files.cpp @ONLY)

millrace_library(run
  SOURCES command_line.cpp launcher.cpp node_process.cpp progress.cpp report.cpp run.cpp signals.cpp
          channel.cpp channel_dump.cpp channel_reinject.cpp channel_repair.cpp channel_stat.cpp
          channel_verify.cpp letters.cpp offline_writer.cpp
          bench.cpp bench_compare.cpp bench_files.cpp bench_send.cpp bench_series.cpp bench_settings.cpp
          bench_trial.cpp
          agent.cpp avro_client.cpp doctor.cpp watch_flags.cpp flume_flags.cpp program.cpp
          new.cpp reference.cpp ${CMAKE_CURRENT_BINARY_DIR}/project_files.cpp
          cluster/client.cpp cluster/daemon_verbs.cpp cluster/describe.cpp cluster/dev.cpp cluster/flags.cpp
          cluster/pack.cpp cluster/tables.cpp cluster/top.cpp cluster/unfold.cpp cluster/verbs.cpp cluster/worker.cpp
  PUBLIC millrace_verbs millrace_runtime millrace_hdfs millrace_shell millrace_remote_channels
  PRIVATE millrace_agent millrace_console millrace_doctor millrace_lab millrace_lab_output absl::strings CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(millrace_run PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
millrace_optimise_lightly(millrace_run)

string(REGEX MATCH "^[0-9.]+" jemalloc_number "${jemalloc_VERSION}")
if(MILLRACE_SANITIZE)
  set(sanitizers ", with the sanitizers ${MILLRACE_SANITIZE}")
endif()
configure_file(version.cpp.in version.template @ONLY)
set(write_version -Dsource_dir=${PROJECT_SOURCE_DIR} -Dtemplate=${CMAKE_CURRENT_BINARY_DIR}/version.template
                  -Doutput=${CMAKE_CURRENT_BINARY_DIR}/version.cpp -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake)
execute_process(COMMAND ${CMAKE_COMMAND} ${write_version})  # The linter builds nothing.
add_custom_target(millrace_version COMMAND ${CMAKE_COMMAND} ${write_version} BYPRODUCTS version.cpp)

add_executable(millrace main.cpp ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_executable(millrace::cli ALIAS millrace)
target_link_libraries(millrace PRIVATE millrace_run)
millrace_export_api(millrace)
millrace_optimise_lightly(millrace)
set_target_properties(millrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
