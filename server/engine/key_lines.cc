#include "server/engine/key_lines.h"

#include "server/engine/batch.h"

namespace spool::server {

bool KeyLines::Join(Link& link) {
  const std::lock_guard lock(mutex_);
  const auto [last, alone] = last_.insert(&link);
  if (alone) return true;
  link.ahead = *last;
  link.ahead->behind = &link;
  last_.erase(last);
  last_.insert(&link);
  return false;
}

KeyLines::Turn KeyLines::Leave(Link& link) {
  const std::lock_guard lock(mutex_);
  if (link.ahead != nullptr) link.ahead->behind = link.behind;
  if (link.behind == nullptr) {
    last_.erase(&link);
    if (link.ahead != nullptr) last_.insert(link.ahead);
    return {};
  }
  link.behind->ahead = link.ahead;
  if (link.ahead != nullptr) return {};
  return {link.behind->batch->shared_from_this(), link.behind->index};
}

size_t KeyLines::keys() const {
  const std::lock_guard lock(mutex_);
  return last_.size();
}

}  // namespace spool::server
