find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(ZLIB REQUIRED)

# Builds NAME.cc, linked to the libraries that follow, into NAME.so beside the other bundled plugins.
function(spool_bundle name)
  set(target spool_bundled_${name})
  spool_add_plugin(${target} ${name}.cc)
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_compile_definitions(${target} PRIVATE SPOOL_BUNDLED_VERSION="${PROJECT_VERSION}")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY
                                             ${PROJECT_BINARY_DIR}/${SPOOL_BUNDLED_PLUGIN_DIR})
  install(TARGETS ${target} DESTINATION ${SPOOL_BUNDLED_PLUGIN_DIR})
  # Whatever can load plugins finds these built.
  add_dependencies(spool_plugins ${target})
endfunction()

spool_bundle(basic absl::strings absl::time)
spool_bundle(command)
spool_bundle(digest OpenSSL::Crypto)
spool_bundle(gzip ZLIB::ZLIB)
spool_bundle(sort)
spool_bundle(wordcount absl::flat_hash_map absl::strings)
