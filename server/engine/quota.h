// A limit on something that tasks hold while they live: bytes of input, places to wait.

#ifndef SPOOL_SERVER_ENGINE_QUOTA_H_
#define SPOOL_SERVER_ENGINE_QUOTA_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace spool::server {

class Quota {
 public:
  // Part of a quota, given back when it is destroyed. The quota must outlive it.
  class Share {
   public:
    Share() = default;
    Share(Share&& other) noexcept
        : quota_(other.quota_), amount_(std::exchange(other.amount_, 0)) {}
    Share& operator=(Share&& other) noexcept {
      ShrinkTo(0);
      quota_ = other.quota_;
      amount_ = std::exchange(other.amount_, 0);
      return *this;
    }
    ~Share() { ShrinkTo(0); }

    size_t amount() const { return amount_; }

    void ShrinkTo(size_t amount) {
      if (amount < amount_) quota_->GiveBack(std::exchange(amount_, amount) - amount);
    }

   private:
    friend class Quota;
    Share(Quota* quota, size_t amount) : quota_(quota), amount_(amount) {}

    Quota* quota_ = nullptr;
    size_t amount_ = 0;
  };

  size_t limit() const;
  size_t used() const;

  // Shares already taken stay. Wakes everyone who waits, to look again.
  void SetLimit(size_t limit);

  // As much of `amount` as is free.
  Share TakeUpTo(size_t amount);

  // Past the limit if need be, for tasks that were accepted before a restart.
  Share Force(size_t amount);

  // For a holder that keeps count by itself. Take may pass the limit.
  bool HasRoom() const;
  void Take(size_t amount);
  void GiveBack(size_t amount);

  // Changes whenever the limit is set.
  uint64_t version() const { return version_; }

  // Calls `wake` once, when `amount` is free or the version is no longer `seen`. It must not block.
  void NotifyWhenFree(size_t amount, uint64_t seen, std::function<void()> wake);

 private:
  struct Waiter {
    size_t amount = 0;
    std::function<void()> wake;
  };

  size_t Free() const { return limit_ > used_ ? limit_ - used_ : 0; }

  mutable std::mutex mutex_;
  size_t limit_ = 0;
  size_t used_ = 0;
  std::atomic<uint64_t> version_ = 0;
  std::vector<Waiter> waiters_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_QUOTA_H_
