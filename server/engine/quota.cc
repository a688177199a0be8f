#include "server/engine/quota.h"

#include <algorithm>

namespace spool::server {

size_t Quota::limit() const {
  const std::lock_guard lock(mutex_);
  return limit_;
}

size_t Quota::used() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

void Quota::SetLimit(size_t limit) {
  std::vector<Waiter> woken;
  {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
    ++version_;
    woken.swap(waiters_);
  }
  for (const Waiter& waiter : woken) waiter.wake();
}

Quota::Share Quota::TakeUpTo(size_t amount) {
  const std::lock_guard lock(mutex_);
  amount = std::min(amount, Free());
  used_ += amount;
  return {this, amount};
}

Quota::Share Quota::Force(size_t amount) {
  Take(amount);
  return {this, amount};
}

bool Quota::HasRoom() const {
  const std::lock_guard lock(mutex_);
  return Free() > 0;
}

void Quota::Take(size_t amount) {
  const std::lock_guard lock(mutex_);
  used_ += amount;
}

void Quota::NotifyWhenFree(size_t amount, uint64_t seen, std::function<void()> wake) {
  std::unique_lock lock(mutex_);
  if (amount > Free() && version_ == seen) {
    waiters_.push_back({amount, std::move(wake)});
    return;
  }
  lock.unlock();
  wake();
}

void Quota::GiveBack(size_t amount) {
  std::vector<std::function<void()>> woken;
  {
    const std::lock_guard lock(mutex_);
    used_ -= amount;
    std::erase_if(waiters_, [&](const Waiter& waiter) {
      if (waiter.amount > Free()) return false;
      woken.push_back(waiter.wake);
      return true;
    });
  }
  for (const auto& wake : woken) wake();
}

}  // namespace spool::server
