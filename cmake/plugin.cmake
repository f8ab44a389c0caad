# millrace_plugin(NAME SOURCES...) builds the plug-in NAME.so. Any project may include this file.
function(millrace_plugin name)
  find_package(Boost 1.81 REQUIRED)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH millrace_root)
  add_library(${name} MODULE ${ARGN})
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_include_directories(${name} PRIVATE ${millrace_root})
  # It links with none of Millrace: the program that loads it has the API's functions.
  target_link_libraries(${name} PRIVATE Boost::headers)
  # Hidden, so that two plug-ins' classes of one name stay apart.
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
                                           VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Gives a program every function that the API's headers declare, used by it or not, and exports them.
function(millrace_export_api program)
  set(libraries millrace_api millrace_topo millrace_kernel millrace_reactor millrace_alloc)
  target_link_libraries(${program} PRIVATE ${libraries})
  list(JOIN libraries "," whole)
  set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON
                                              LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,${whole}")
endfunction()
