millrace_test(channel
  SOURCES crash_test.cpp queueing_test.cpp rig.cpp simulated_disk.cpp
  LIBS millrace_channel)
