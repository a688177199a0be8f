if(SPOOL_BUILD_DAEMON)
  add_subdirectory(daemon)
endif()
add_subdirectory(library)
