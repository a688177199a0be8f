#ifndef SPOOL_CORE_SRC_SLAB_H_
#define SPOOL_CORE_SRC_SLAB_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace spool::internal {

// Holds values at stable addresses, under ids that are safe to use however stale. Every operation
// takes constant time, and memory goes back a chunk at a time as the values leave.
//
// An id is never 0, leaves the top bit free, and is a serial number above a slot's index.
template <typename T>
class Slab {
 public:
  // Whether id `a` was given out before `b`, if fewer than 2^34 were given out between them.
  static bool Older(uint64_t a, uint64_t b) { return static_cast<int64_t>((a - b) << 1) < 0; }

  size_t size() const { return size_; }

  // A slot that holds a default T.
  std::pair<uint64_t, T&> Add() {
    if (roomy_.empty()) AddChunk();
    const size_t number = roomy_.back();
    Chunk& chunk = chunks_[number];
    if (chunk.slots == nullptr) chunk.slots = std::make_unique_for_overwrite<Slots>();
    const size_t offset = std::countr_one(chunk.used);
    chunk.used |= uint64_t{1} << offset;
    if (chunk.used == kFull) roomy_.pop_back();
    ++size_;
    serial_ = serial_ == kLastSerial ? 1 : serial_ + 1;
    Slot& slot = (*chunk.slots)[offset];
    slot.id = serial_ << kIndexBits | (number * kChunkSlots + offset);
    return {slot.id, slot.value};
  }

  T* Find(uint64_t id) {
    const auto [number, offset] = Locate(id);
    if (number >= chunks_.size() || (chunks_[number].used >> offset & 1) == 0) return nullptr;
    Slot& slot = (*chunks_[number].slots)[offset];
    return slot.id == id ? &slot.value : nullptr;
  }

  // `id` must be present.
  T Take(uint64_t id) {
    const auto [number, offset] = Locate(id);
    Chunk& chunk = chunks_[number];
    T value = std::move((*chunk.slots)[offset].value);
    if (chunk.used == kFull) roomy_.push_back(number);
    chunk.used &= ~(uint64_t{1} << offset);
    --size_;
    if (chunk.used == 0 && number != last_emptied_) {
      // Keeping one empty chunk saves an allocation for each value that comes and goes alone.
      Chunk& previous = chunks_[std::exchange(last_emptied_, number)];
      if (previous.used == 0) previous.slots.reset();
    }
    return value;
  }

 private:
  static constexpr size_t kChunkSlots = 64;
  static constexpr uint64_t kFull = UINT64_MAX;
  static constexpr int kIndexBits = 28;
  static constexpr uint64_t kLastSerial = UINT64_MAX >> (kIndexBits + 1);

  struct Slot {
    T value;
    uint64_t id;
  };
  using Slots = std::array<Slot, kChunkSlots>;

  struct Chunk {
    std::unique_ptr<Slots> slots;
    uint64_t used = 0;  // A bit for each slot.
  };

  static std::pair<size_t, size_t> Locate(uint64_t id) {
    const size_t index = id % (uint64_t{1} << kIndexBits);
    return {index / kChunkSlots, index % kChunkSlots};
  }

  void AddChunk() {
    if (chunks_.size() * kChunkSlots >> kIndexBits != 0) throw std::bad_alloc();
    chunks_.emplace_back();
    roomy_.push_back(chunks_.size() - 1);
  }

  std::vector<Chunk> chunks_;
  std::vector<size_t> roomy_;  // The chunks that are not full.
  size_t last_emptied_ = 0;
  size_t size_ = 0;
  uint64_t serial_ = 0;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_SLAB_H_
