find_package(Threads REQUIRED)

add_library(spool_core STATIC
  src/cgroup.cc
  src/clock.cc
  src/cpu_count.cc
  src/futex.cc
  src/future.cc
  src/future_memory.cc
  src/pool.cc
  src/pool_admission.cc
  src/pool_life_cycle.cc
  src/pool_staffing.cc
  src/pool_worker.cc
  src/priority_store.cc
  src/report.cc
  src/scheduled_thread_pool_executor.cc
  src/stop_token.cc
  src/task_holder.cc
  src/task_queue.cc
  src/thread.cc
  src/thread_pool_executor.cc
  src/timer_heap.cc
  src/timer_queue.cc
  src/timetable.cc)
add_library(spool::core ALIAS spool_core)
set_target_properties(spool_core PROPERTIES EXPORT_NAME core POSITION_INDEPENDENT_CODE ON)
# Position-independent code otherwise never inlines one of its functions into another.
target_compile_options(spool_core PRIVATE -fno-semantic-interposition)
target_compile_features(spool_core PUBLIC cxx_std_20)
target_include_directories(spool_core
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(spool_core PUBLIC Threads::Threads)

install(TARGETS spool_core EXPORT spool_core)
install(DIRECTORY include/spool TYPE INCLUDE)

target_sources(spool_core PRIVATE
  src/fork_join/crew.cc
  src/fork_join/fork_join_pool.cc
  src/fork_join/fork_worker.cc
  src/fork_join/heavy_fence.cc
  src/fork_join/scoped_job.cc
  src/fork_join/spawned_job.cc
  src/fork_join/thief.cc
  src/fork_join/work_deque.cc)
