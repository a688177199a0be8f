add_subdirectory(host)
add_subdirectory(engine)
add_subdirectory(plugins)
