#include "server/engine/change_feed.h"

#include <utility>

#include "server/engine/limits.h"

namespace spool::server {

namespace {

constexpr size_t kBacklogBytes = 16 * kMiB;
constexpr size_t kPageBytes = kMiB;

size_t SizeOf(const TaskChange& change) {
  return sizeof(change) + change.type.size() + change.error.size();
}

}  // namespace

void ChangeBacklog::Add(const TaskChange& change) {
  const std::lock_guard lock(mutex_);
  // Once there is a gap it stays open until it is reported, so that it has one place.
  if (missed_ > 0 || bytes_ > kBacklogBytes) {
    ++missed_;
  } else {
    changes_.push_back(change);
    bytes_ += SizeOf(change);
  }
  if (std::exchange(awaited_, false)) wake_();
}

ChangeBacklog::Page ChangeBacklog::Take() {
  Page page;
  const std::lock_guard lock(mutex_);
  for (const size_t before = bytes_; !changes_.empty() && before - bytes_ < kPageBytes;
       changes_.pop_front()) {
    bytes_ -= SizeOf(changes_.front());
    page.changes.push_back(std::move(changes_.front()));
  }
  if (changes_.empty()) page.missed = std::exchange(missed_, 0);
  awaited_ = page.empty();
  return page;
}

void ChangeFeed::Subscribe(const std::shared_ptr<ChangeBacklog>& backlog) {
  const std::lock_guard lock(mutex_);
  std::erase_if(backlogs_, [](const auto& other) { return other.expired(); });
  backlogs_.push_back(backlog);
  watched_ = true;
}

void ChangeFeed::Publish(const TaskChange& change) {
  const std::lock_guard lock(mutex_);
  std::erase_if(backlogs_, [&](const std::weak_ptr<ChangeBacklog>& weak) {
    const std::shared_ptr<ChangeBacklog> backlog = weak.lock();
    if (backlog) backlog->Add(change);
    return !backlog;
  });
  if (backlogs_.empty()) watched_ = false;
}

}  // namespace spool::server
