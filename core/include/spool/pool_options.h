// The parts of their options that the pools have in common.

#ifndef SPOOL_POOL_OPTIONS_H_
#define SPOOL_POOL_OPTIONS_H_

#include <cstddef>
#include <exception>
#include <functional>
#include <vector>

#include "spool/executor.h"
#include "spool/task.h"

namespace spool {

// How a pool makes its threads, which it names "<pool's name>-<number>". A change applies to the
// threads that start after it.
struct ThreadFactory {
  size_t stack_size = 0;  // In bytes; 0 for the system's default.
  std::vector<int> cpus;  // Where the threads may run; empty to inherit the affinity.
  // On each thread, before its first task and after its last.
  std::function<void()> on_start;
  std::function<void()> on_exit;
};

// Each may be empty. They are called with no lock held, and from several threads at once. What
// they throw is reported on stderr, except where noted.
struct Hooks {
  // On the worker, around each task. `error` is null unless the task threw: one that has a future
  // never does, as the future takes the exception.
  std::function<void()> before_execute;
  std::function<void(std::exception_ptr error)> after_execute;

  // Gets what a task threw, instead of stderr. The worker goes on either way.
  std::function<void(std::exception_ptr error)> on_uncaught;

  // Gets the task for which Execute or Submit would throw RejectedError, on the caller's thread.
  // What it throws reaches the caller.
  std::function<void(Task task, Admission reason)> on_rejected;

  // Once, after the last task and before AwaitTermination returns.
  std::function<void()> on_terminated;
};

}  // namespace spool

#endif  // SPOOL_POOL_OPTIONS_H_
