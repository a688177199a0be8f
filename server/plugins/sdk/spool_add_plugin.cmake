# spool_add_plugin(NAME source...) builds the plugin NAME.so, from C or C++.
function(spool_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE spool::plugin)
  # A plugin shares none of its symbols, so that two plugins, or two versions of one, never run each
  # other's code or see each other's static variables.
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden
                                           CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
endfunction()
