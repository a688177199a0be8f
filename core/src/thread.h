#ifndef SPOOL_CORE_SRC_THREAD_H_
#define SPOOL_CORE_SRC_THREAD_H_

#include <pthread.h>

#include <optional>
#include <string>
#include <utility>

#include "spool/pool_options.h"
#include "spool/task.h"

namespace spool::internal {

// What std::jthread cannot be: a thread with a name, a stack size and an affinity from its start.
class Thread {
 public:
  static constexpr size_t kMaxNameLength = 15;  // The kernel's limit.

  Thread() = default;
  // Throws std::system_error if the system refuses.
  Thread(const std::string& name, const ThreadFactory& factory, Task body);

  Thread(Thread&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  Thread& operator=(Thread&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }

  // Joins, or detaches if called on the thread itself.
  ~Thread();

  explicit operator bool() const { return handle_.has_value(); }

 private:
  std::optional<pthread_t> handle_;
};

// By default the kernel lets every sleep run 50 µs over. This stops that for the calling thread.
void SleepPunctually();

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_THREAD_H_
