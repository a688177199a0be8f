// Futures come and go by the million, mostly on the thread that submits, and malloc caches only a
// handful of blocks for each thread. So each thread keeps the small states that it frees.

#include <cstddef>
#include <new>
#include <utility>

#include "spool/internal/future_state.h"

namespace spool::internal {

namespace {

constexpr size_t kBlockBytes = 56;  // With malloc's header, a cache line.
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMaxSpares = 0;  // A recycled block would hide a use after free.
#else
constexpr size_t kMaxSpares = 4096;
#endif

struct Spare {
  Spare* next;
};

// Trivially destructible, so still usable by the destructors that run after the sweeper's.
struct Cache {
  Spare* first = nullptr;
  size_t room = 0;
  bool opened = false;
};

constinit thread_local Cache cache;

struct Sweeper {
  ~Sweeper() {
    cache.room = 0;
    while (cache.first != nullptr) ::operator delete(std::exchange(cache.first, cache.first->next));
  }
};

[[gnu::noinline]] void OpenCache() {
  thread_local const Sweeper sweeper;
  cache = {.room = kMaxSpares, .opened = true};
}

}  // namespace

void* FutureCore::operator new(size_t size) {
  if (size > kBlockBytes) return ::operator new(size);
  if (cache.first == nullptr) return ::operator new(kBlockBytes);
  ++cache.room;
  return std::exchange(cache.first, cache.first->next);
}

void FutureCore::operator delete(void* block, size_t size) {
  if (!cache.opened) OpenCache();
  if (size > kBlockBytes || cache.room == 0) return ::operator delete(block);
  --cache.room;
  cache.first = ::new (block) Spare{cache.first};
}

}  // namespace spool::internal
