// The request ids that are being admitted and are not yet in the store. A repeat of one waits here
// until the first has been stored, and can then be answered from the store like any other repeat.

#ifndef SPOOL_SERVER_ENGINE_REQUEST_CLAIMS_H_
#define SPOOL_SERVER_ENGINE_REQUEST_CLAIMS_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace spool::server {

class RequestClaims {
 public:
  // The id is claimed until the last copy is gone. The table must outlive it.
  using Claim = std::shared_ptr<void>;

  // Null if the id is claimed already; `wake`, which must not block, is then called once it is
  // free.
  Claim TryClaim(const std::string& request_id, std::function<void()> wake) {
    const std::lock_guard lock(mutex_);
    const auto [entry, claimed] = waiters_.try_emplace(request_id);
    if (claimed) return {this, [request_id](RequestClaims* self) { self->Free(request_id); }};
    entry->second.push_back(std::move(wake));
    return nullptr;
  }

 private:
  void Free(const std::string& request_id) {
    std::unique_lock lock(mutex_);
    const auto entry = waiters_.extract(request_id);
    lock.unlock();
    for (const auto& wake : entry.mapped()) wake();
  }

  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::vector<std::function<void()>>> waiters_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_REQUEST_CLAIMS_H_
