millrace_library(channel
  SOURCES appender.cpp channel.cpp chunk.cpp directory.cpp file_channel.cpp format.cpp log.cpp
          log_reader.cpp memory_channel.cpp posix_directory.cpp reader.cpp recovery.cpp segments.cpp
  PUBLIC millrace_api
  PRIVATE PkgConfig::isal)
