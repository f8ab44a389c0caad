millrace_library(cluster
  SOURCES application.cpp bundle.cpp coordinator.cpp desk.cpp error_book.cpp etcd.cpp fleet.cpp host_files.cpp
          leader.cpp ledger.cpp lifecycle.cpp listing.cpp mirror.cpp offer.cpp process.cpp pulse.cpp
          records.cpp requests.cpp server.cpp settings.cpp state_fetch.cpp supervisor.cpp ward.cpp
  PUBLIC millrace_console_feed millrace_remote millrace_runtime nlohmann_json::nlohmann_json
  PRIVATE absl::strings Boost::headers fmt::fmt PkgConfig::httplib PkgConfig::ssl)
millrace_optimise_lightly(millrace_cluster)
