# The lock-free code of core/, compiled once more with shadow/ first on the include path. Relacy
# runs its threads as fibers, which the sanitizers cannot follow.
set(core ${PROJECT_SOURCE_DIR}/core)
spool_add_test(model_test
  SOURCES
    model_check.cc
    relacy_bridge.cc
    fork_join_model_test.cc
    queue_model_test.cc
    ${core}/src/fork_join/thief.cc
    ${core}/src/fork_join/work_deque.cc)
target_include_directories(model_test PRIVATE shadow ${core}/include)
target_compile_options(model_test PRIVATE -O1 -U_FORTIFY_SOURCE)
