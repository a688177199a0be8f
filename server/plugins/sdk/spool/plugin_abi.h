// The contract between Spool and a plugin, in C. C++ plugins use <spool/plugin.h>, which wraps it.
//
// A plugin is a shared object that exports spool_plugin_v1. So that a plugin goes on working with
// later hosts, whatever its compiler:
//   - Every table starts with its own size in bytes, and grows only at its end.
//   - Only fixed-width integers, opaque handles and pointer/length pairs cross.
//   - Neither side frees the other's memory, and no exception or longjmp crosses.

#ifndef SPOOL_PLUGIN_ABI_H_
#define SPOOL_PLUGIN_ABI_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): these are C's names.

// Any bytes, with no terminator. `data` may be null if `size` is 0.
typedef struct spool_bytes {
  const char* data;
  uint64_t size;
} spool_bytes;

// Initialises a spool_bytes from a string literal.
#define SPOOL_LITERAL(text) {"" text, sizeof(text) - 1}

// The loading of a plugin. Valid until spool_plugin_v1 returns.
typedef struct spool_setup spool_setup;

// One run of one task. Valid until its `run` function returns.
typedef struct spool_task spool_task;

enum { SPOOL_ERROR_RETRYABLE = 0, SPOOL_ERROR_PERMANENT = 1 };
enum { SPOOL_LOG_DEBUG = 0, SPOOL_LOG_INFO = 1, SPOOL_LOG_WARNING = 2, SPOOL_LOG_ERROR = 3 };
enum {
  SPOOL_STOP_NONE = 0,
  SPOOL_STOP_CANCELLED = 1,
  SPOOL_STOP_TIMED_OUT = 2,
  SPOOL_STOP_SHUTDOWN = 3
};

// What the host does for a plugin. The table lasts as long as the process, and the host copies the
// bytes that it is given. An int32_t result is 1 for yes and 0 for no.
typedef struct spool_host {
  uint64_t size;

  // Refuses to be loaded, for the given reason.
  void (*fail_setup)(spool_setup* setup, spool_bytes message);

  // The outcome. A task succeeds, with a result that starts empty, unless it fails or is stopped.
  // Its forks may call these three as well, but only one thread at a time.

  // Adds to the end of the result. Returns 0 if the task has failed, as it does when the result
  // would pass the limit.
  int32_t (*append_result)(spool_task* task, spool_bytes bytes);
  // Cuts the result, or extends it with zeros, and returns its first byte, to be written in place
  // until the next of these three calls. Returns null where append_result would return 0.
  char* (*resize_result)(spool_task* task, uint64_t size);
  // Fails the task with a SPOOL_ERROR_ kind, and drops its result. The first failure stands.
  void (*fail)(spool_task* task, int32_t kind, spool_bytes message);

  // The rest may be called from many threads at once.

  uint64_t (*task_id)(spool_task* task);
  // Writes to the daemon's log, at a SPOOL_LOG_ level.
  void (*log)(spool_task* task, int32_t level, spool_bytes message);

  // Once one of the next five has told a task of a stop request, the task should return soon. The
  // reason for the stop then decides its outcome, and its result or error is dropped.

  int32_t (*stop_requested)(spool_task* task);
  // Returns 0 if a stop request cut the sleep short.
  int32_t (*sleep)(spool_task* task, int64_t nanoseconds);
  // Calls both functions, in parallel on a fork-join pool and in order elsewhere, and returns when
  // neither is running. Returns 0 if it skipped one, for a stop request or for lack of stack.
  int32_t (*join)(spool_task* task, void (*first)(void* state), void* first_state,
                  void (*second)(void* state), void* second_state);
  // Likewise calls `body` on ranges that cover [begin, end) once. None is longer than `grain`,
  // which the host chooses if it is 0.
  int32_t (*parallel_for)(spool_task* task, uint64_t begin, uint64_t end, uint64_t grain,
                          void (*body)(void* state, uint64_t begin, uint64_t end), void* state);
  // Why the task is to stop, as a SPOOL_STOP_ value. A later host may have more of them.
  int32_t (*stop_reason)(spool_task* task);

  // 1 for a task's first run, 2 for its first retry.
  uint32_t (*attempt)(spool_task* task);
  // Replaces what clients are shown of the running task. `total` is 0 if it is not known, and the
  // message is cut at 256 bytes.
  void (*report_progress)(spool_task* task, uint64_t done, uint64_t total, spool_bytes message);

  // Looks `key` up in the config file's [plugins.NAME] table, where `plugin` is the plugin's own
  // name. Returns 0 if it is not there. The value is text that is followed by a NUL, and is valid
  // as long as `setup`.
  int32_t (*setting)(spool_setup* setup, spool_bytes plugin, spool_bytes key, spool_bytes* value);

  // Runs `words[0]`, which --allow-command must name, with the other words as its arguments, and
  // waits until nothing of it is left. `read` is given its stdout piece by piece, and may return 0
  // to end it, and should then fail the task. Returns 1 if the program exited with status 0. If it
  // ended in any other way that `read` did not ask for, the task has failed or been stopped. Like
  // the functions for the outcome, it is for one thread of a task at a time.
  int32_t (*run_program)(spool_task* task, const spool_bytes* words, uint64_t word_count,
                         int32_t (*read)(void* state, spool_bytes printed), void* state);
} spool_host;

typedef struct spool_task_type {
  uint64_t size;
  // What a submission gives as its type: up to 64 letters, digits, '-', '_' and '.', starting with
  // a letter or a digit.
  spool_bytes name;
  spool_bytes description;
  // Runs one task. Many threads call it at once. `input` is valid until it returns.
  void (*run)(void* state, spool_task* task, spool_bytes input);
  void* state;
} spool_task_type;

typedef struct spool_plugin {
  uint64_t size;
  // Spelled like the name of a task type.
  spool_bytes name;
  // Up to 64 bytes, which each task that the plugin runs records.
  spool_bytes version;
  const spool_task_type* const* types;
  uint64_t type_count;
} spool_plugin;

// The function that a plugin defines. The host calls it once in each process that loads the plugin,
// before any task, and copies the tables that it returns. A plugin that cannot work calls
// fail_setup and returns null. Plugins are never unloaded: a reload adds a copy with variables of
// its own.
__attribute__((visibility("default"))) const spool_plugin* spool_plugin_v1(const spool_host* host,
                                                                           spool_setup* setup);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif  // SPOOL_PLUGIN_ABI_H_
