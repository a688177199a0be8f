// Futures come and go by the million, and are often freed on another thread than made them, which
// is malloc's worst case. So small ones get a cache line each from chunks of their own. A thread
// keeps some free blocks, trades them with the chunks in bulk, and never touches their memory.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <span>

#include "core/src/spin_lock.h"
#include "spool/internal/future_state.h"

namespace spool::internal {

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMaxBlockBytes = 0;  // A recycled block would hide a use after free.
#else
constexpr size_t kMaxBlockBytes = kCacheLine;
#endif
constexpr size_t kChunkAlignment = 16'384;

struct alignas(kCacheLine) Block {};

// Smaller than its alignment by enough for malloc's header, so that chunks pack tightly.
struct Chunk {
  static constexpr size_t kBlocks = 250;

  static Chunk& Of(Block* block) {
    return *reinterpret_cast<Chunk*>(reinterpret_cast<uintptr_t>(block) & ~(kChunkAlignment - 1));
  }

  Chunk* previous = nullptr;
  Chunk* next = nullptr;
  size_t free_count = 0;
  std::array<uint8_t, kBlocks> free;  // Indices into `blocks`.
  std::array<Block, kBlocks> blocks;
};
static_assert(sizeof(Chunk) < kChunkAlignment);

// The chunks that have free blocks. One that has nothing else goes back to malloc.
class Depot {
 public:
  // Gives out at least one block and at most a chunk's worth; returns how many.
  size_t Take(Block** blocks) {
    std::unique_lock lock(lock_);
    if (Chunk* const chunk = first_) {
      Unlink(*chunk);
      const size_t count = std::exchange(chunk->free_count, 0);
      for (size_t i = 0; i < count; ++i) blocks[i] = &chunk->blocks[chunk->free[i]];
      return count;
    }
    lock.unlock();
    auto* const chunk = ::new (::operator new(sizeof(Chunk), kAlignment)) Chunk;
    for (size_t i = 0; i < Chunk::kBlocks; ++i) blocks[i] = &chunk->blocks[Chunk::kBlocks - 1 - i];
    return Chunk::kBlocks;
  }

  void Give(std::span<Block*> blocks) {
    const std::lock_guard lock(lock_);
    for (Block* const block : blocks) {
      Chunk& chunk = Chunk::Of(block);
      chunk.free[chunk.free_count++] = block - chunk.blocks.data();
      if (chunk.free_count == 1) Link(chunk);
      if (chunk.free_count == Chunk::kBlocks) {
        Unlink(chunk);
        ::operator delete(&chunk, kAlignment);
      }
    }
  }

 private:
  static constexpr std::align_val_t kAlignment{kChunkAlignment};

  void Link(Chunk& chunk) {
    chunk.previous = nullptr;
    chunk.next = std::exchange(first_, &chunk);
    if (chunk.next != nullptr) chunk.next->previous = &chunk;
  }

  void Unlink(Chunk& chunk) {
    (chunk.previous != nullptr ? chunk.previous->next : first_) = chunk.next;
    if (chunk.next != nullptr) chunk.next->previous = chunk.previous;
  }

  SpinLock lock_;
  Chunk* first_ = nullptr;
};

constinit Depot depot;

// A thread's free blocks. Trivially destructible, so the destructors that run after the thread's
// Shelf has gone can still use it: with a capacity of 0, every block goes straight back.
struct Cache {
  Block** blocks = nullptr;
  size_t count = 0;
  size_t capacity = 0;
  bool opened = false;
};

constinit thread_local Cache cache;

class Shelf {
 public:
  Shelf() { cache = {.blocks = blocks_->data(), .capacity = blocks_->size(), .opened = true}; }
  ~Shelf() {
    depot.Give({cache.blocks, cache.count});
    cache = {.opened = true};
  }

 private:
  using Blocks = std::array<Block*, 2048>;
  std::unique_ptr<Blocks> blocks_ = std::make_unique_for_overwrite<Blocks>();
};

void OpenCache() {
  if (!cache.opened) thread_local const Shelf shelf;
}

[[gnu::noinline]] Block* AllocateSlowly() {
  OpenCache();
  if (cache.capacity != 0) {
    cache.count = depot.Take(cache.blocks);
    return cache.blocks[--cache.count];
  }
  std::array<Block*, Chunk::kBlocks> blocks;
  const size_t count = depot.Take(blocks.data());
  depot.Give({blocks.data() + 1, count - 1});
  return blocks[0];
}

[[gnu::noinline]] void FreeSlowly(Block* block) {
  OpenCache();
  const size_t kept = cache.count / 2;
  depot.Give({cache.blocks + kept, cache.count - kept});
  cache.count = kept;
  depot.Give({&block, 1});
}

}  // namespace

void* SmallObject::operator new(size_t size) {
  if (size > kMaxBlockBytes) return ::operator new(size);
  return cache.count != 0 ? cache.blocks[--cache.count] : AllocateSlowly();
}

void SmallObject::operator delete(void* block, size_t size) {
  if (size > kMaxBlockBytes) return ::operator delete(block);
  if (cache.count == cache.capacity) return FreeSlowly(static_cast<Block*>(block));
  cache.blocks[cache.count++] = static_cast<Block*>(block);
}

}  // namespace spool::internal
