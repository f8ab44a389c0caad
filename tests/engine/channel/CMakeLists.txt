millrace_test(channel
  SOURCES bad_disk_test.cpp crash_test.cpp damage_test.cpp disk_test.cpp encryption_test.cpp
          file_channel_test.cpp format_test.cpp queueing_test.cpp rig.cpp simulated_disk.cpp
  LIBS millrace_channel)

millrace_fuzzer(segment SOURCES segment_fuzz.cpp simulated_disk.cpp LIBS millrace_channel)
millrace_fuzzer(dead_letter SOURCES dead_letter_fuzz.cpp ${PROJECT_SOURCE_DIR}/engine/cli/letters.cpp
                            LIBS millrace_verbs millrace_channel)

millrace_test(cipher SOURCES cipher_test.cpp LIBS millrace_cipher PkgConfig::crypto)

target_sources(channel_test PRIVATE spillable_test.cpp)
