include(GoogleTest)

add_subdirectory(alloc)
add_subdirectory(topo)
add_subdirectory(net)
add_subdirectory(engine/channel)
add_subdirectory(engine/components)
add_subdirectory(engine/runtime)
add_subdirectory(end_to_end)
