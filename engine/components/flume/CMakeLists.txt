millrace_library(flume
  SOURCES components.cpp
          base/child.cpp base/compression.cpp base/declare.cpp base/event.cpp
          text/charset.cpp text/date_pattern.cpp text/java_regex.cpp text/path_pattern.cpp
          text/syslog.cpp
          wire/ip_filter.cpp wire/key_store.cpp wire/names.cpp wire/stream.cpp
          wire/tls.cpp
          avro/client.cpp avro/container.cpp avro/rpc.cpp avro/schema.cpp
          sources/avro.cpp sources/datagrams.cpp sources/deserializers.cpp sources/exec.cpp
          sources/http.cpp sources/http_handlers.cpp sources/mark.cpp sources/netcat.cpp sources/producer.cpp
          sources/put_queue.cpp sources/server.cpp sources/server_options.cpp sources/spool_folder.cpp
          sources/spool_tracker.cpp sources/spooldir.cpp sources/synthetic.cpp sources/syslog.cpp
          sources/tail_positions.cpp sources/taildir.cpp sources/tailed_file.cpp
          steps/header_interceptors.cpp steps/regex_interceptors.cpp steps/selectors.cpp steps/sink_groups.cpp
          sinks/avro.cpp sinks/destination.cpp sinks/file_roll.cpp sinks/hold.cpp
          sinks/http.cpp sinks/logger.cpp sinks/serializer.cpp
  PUBLIC millrace_base millrace_components absl::time
  PRIVATE millrace_key_store absl::strings fmt::fmt nlohmann_json::nlohmann_json simdjson::simdjson
          BZip2::BZip2 ZLIB::ZLIB PkgConfig::compressors PkgConfig::httplib PkgConfig::ssl)
# Most of its time is the kernel's, PCRE2's or a compressor's.
millrace_optimise_lightly(millrace_flume)
# Except in these, which every event passes through.
set_source_files_properties(
  avro/rpc.cpp base/event.cpp sinks/destination.cpp sinks/file_roll.cpp sources/put_queue.cpp
  steps/header_interceptors.cpp steps/regex_interceptors.cpp text/path_pattern.cpp
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
