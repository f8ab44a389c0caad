# A project needs the sanitizer's runtime to link with libraries that were built with one.
if(MILLRACE_SANITIZE)
  set(toolchain "MILLRACE_SANITIZE=${MILLRACE_SANITIZE};CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=-fsanitize=${MILLRACE_SANITIZE}")
endif()

function(release_tests label)
  foreach(class ${ARGN})
    add_test(NAME Release.${class} COMMAND python3 -B -W ignore -m unittest release_test.${class})
    set_tests_properties(Release.${class} PROPERTIES
      TIMEOUT 900 LABELS ${label}
      ENVIRONMENT "MILLRACE=$<TARGET_FILE:millrace>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR};${toolchain}")
  endforeach()
endfunction()

release_tests(quick Verbs)
release_tests(slow Installed OldCpu)
if(MILLRACE_SANITIZE)
  # Its emulator cannot map a sanitizer's shadow memory.
  set_tests_properties(Release.OldCpu PROPERTIES DISABLED TRUE)
endif()
