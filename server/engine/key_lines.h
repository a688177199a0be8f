// For each key in use in a pool, the line of its unfinished tasks in order of submission. Only the
// first of a line may run. The tasks themselves are the links, so a key costs no allocation.

#ifndef SPOOL_SERVER_ENGINE_KEY_LINES_H_
#define SPOOL_SERVER_ENGINE_KEY_LINES_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include "absl/container/flat_hash_set.h"

namespace spool::server {

class Batch;

class KeyLines {
 public:
  // A task's place. From Join to Leave it must not move, and its batch must be live.
  struct Link {
    std::string_view key;
    Batch* batch = nullptr;
    uint32_t index = 0;
    Link* ahead = nullptr;
    Link* behind = nullptr;
  };

  struct Turn {
    std::shared_ptr<Batch> batch;  // Null if it is nobody's.
    uint32_t index = 0;
  };

  // Goes to the end of its key's line. True if that is also the front.
  bool Join(Link& link);

  // Returns the task, if any, that this brings to the front.
  Turn Leave(Link& link);

  size_t keys() const;

 private:
  struct Hash {
    size_t operator()(const Link* link) const { return std::hash<std::string_view>()(link->key); }
  };
  struct SameKey {
    bool operator()(const Link* a, const Link* b) const { return a->key == b->key; }
  };

  mutable std::mutex mutex_;
  absl::flat_hash_set<Link*, Hash, SameKey> last_;  // Of each line.
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_KEY_LINES_H_
