#ifndef SPOOL_CORE_SRC_SEGMENTED_FIFO_H_
#define SPOOL_CORE_SRC_SEGMENTED_FIFO_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>

#include "core/src/prefetch.h"
#include "spool/internal/atomic.h"

namespace spool::internal {

// An unbounded queue of slots, in a chain of segments. One thread at a time may use the back and,
// at the same time, one the front. The two ends share no lock, and each reads the other's counter
// only when its own copy has run out.
//
// A slot converts to false once it has been erased. Positions start at 1 and are never reused.
template <typename Slot, size_t kSlots = 1024>
class SegmentedFifo {
 public:
  SegmentedFifo() : back_(&segments_[kFirst]), front_(back_) { back_->base = kFirst; }

  // For any thread. A hint.
  bool LooksEmpty() const { return Load(published_) <= Load(taken_); }

  // For the back.

  // Has `fill(Slot&)` fill the next slot, and returns its position.
  template <typename Fill>
  uint64_t Push(Fill fill) {
    if (tail_ == back_end_) [[unlikely]]
      Extend();
    const uint64_t position = tail_++;
    if (position + kLookahead < back_end_) PrefetchForWrite(&back_->at(position + kLookahead));
    fill(back_->at(position));
    published_.store(position + 1, std::memory_order_release);  // Pairs with Front.
    return position;
  }

  // The front may be taking slots meanwhile, so these can only overstate the size.
  size_t Size() {
    taken_seen_ = Load(taken_);
    return tail_ - taken_seen_;
  }
  bool SmallerThan(size_t limit) { return tail_ - taken_seen_ < limit || Size() < limit; }

  // Segments that the front has left are reused, and stay until Trim.
  bool HasSpares() const {
    return segments_.begin()->first <
           reading_.load(std::memory_order_acquire);  // Pairs with Front.
  }
  void Trim() {
    while (HasSpares()) segments_.erase(segments_.begin());
  }

  // For the front.

  // The oldest slot, or null. After taking what it holds, call Pop.
  Slot* Front() {
    // `taken_` also counts erased slots beyond `published_seen_`, which errs on the safe side.
    const uint64_t taken = Load(taken_);
    if (published_seen_ <= taken) {
      published_seen_ = published_.load(std::memory_order_acquire);
      if (published_seen_ <= taken) return nullptr;
      streaming_ = published_seen_ - taken >= kStream;
      for (size_t ahead = 1; ahead < kLookahead; ++ahead) {
        if (Peek(ahead) == nullptr) break;
        __builtin_prefetch(Peek(ahead));
      }
    }
    for (;; ++head_) {
      if (head_ == front_end_) [[unlikely]] {
        front_ = front_->next;
        head_ = front_->base;
        front_end_ = head_ + kSlots;
        reading_.store(head_, std::memory_order_release);
      }
      if (Slot& slot = front_->at(head_)) return &slot;
    }
  }

  void Pop() {
    if (const Slot* const later = Peek(kLookahead)) __builtin_prefetch(later);
    ++head_;
    CountTaken();
  }

  // The slot `ahead` places behind the front one, if it is known to be filled and is near.
  const Slot* Peek(size_t ahead) const {
    const uint64_t position = head_ + ahead;
    return position < published_seen_ && position < front_end_ ? &front_->at(position) : nullptr;
  }

  // True, once, when the front has used up a run of slots that were pushed in quick succession.
  bool CaughtUp() { return published_seen_ <= Load(taken_) && std::exchange(streaming_, false); }

  // For a thread that holds both ends.

  // Has `erase(Slot&)` erase the slot at `position`. False if that has left the queue already.
  template <typename Eraser>
  bool Erase(uint64_t position, Eraser erase) {
    if (position < head_ || position >= tail_) return false;
    const auto segment = segments_.find(position - (position - kFirst) % kSlots);
    if (segment == segments_.end() || !segment->second.at(position)) return false;
    erase(segment->second.at(position));
    CountTaken();
    ++segment->second.tombstones;
    // The one before may have filled with tombstones while it was still the back.
    if (&segment->second != front_) UnlinkIfDead(std::prev(segment));
    UnlinkIfDead(segment);
    return true;
  }

 private:
  static constexpr uint64_t kFirst = 1;
  // As many slots as pass in the time that a cache line takes to come from another core.
  static constexpr size_t kLookahead = 32;
  static constexpr size_t kStream = 8;

  struct Segment {
    Segment() {}  // NOLINT(modernize-use-equals-default): that would zero the slots.
    Slot& at(uint64_t position) { return slots[(position - kFirst) % kSlots]; }

    alignas(kCacheLine) std::array<Slot, kSlots> slots;
    Plain<Segment*> next = nullptr;
    Plain<uint64_t> base = 0;
    size_t tombstones = 0;
  };
  using Segments = std::map<uint64_t, Segment>;  // By the position of the first slot.

  static uint64_t Load(const Atomic<uint64_t>& counter) {
    return counter.load(std::memory_order_relaxed);
  }

  void CountTaken() { taken_.store(Load(taken_) + 1, std::memory_order_relaxed); }

  [[gnu::noinline]] void Extend() {
    if (HasSpares()) {
      auto spare = segments_.extract(segments_.begin());
      spare.key() = tail_;
      segments_.insert(segments_.end(), std::move(spare));
    }
    Segment& segment = segments_[tail_];
    for (size_t i = 0; i < kLookahead; ++i) PrefetchForWrite(&segment.at(tail_ + i));
    segment.base = tail_;
    segment.tombstones = 0;
    back_->next = &segment;
    back_ = &segment;
    back_end_ = tail_ + kSlots;
  }

  // Without this, submitting to a stalled pool and cancelling would use memory without bound.
  void UnlinkIfDead(typename Segments::iterator segment) {
    Segment& dead = segment->second;
    if (dead.tombstones < kSlots || &dead == front_ || &dead == back_) return;
    std::prev(segment)->second.next = dead.next;
    segments_.erase(segment);
  }

  // The back's own.
  Segments segments_;
  Segment* back_;
  uint64_t back_end_ = kFirst + kSlots;
  uint64_t tail_ = kFirst;
  uint64_t taken_seen_ = kFirst;

  alignas(kCacheLine) Atomic<uint64_t> published_{kFirst};  // A copy of `tail_`.
  alignas(kCacheLine) Atomic<uint64_t> reading_{kFirst};    // The base of `front_`.

  // Written by the front only. Last, so that the front's lock can share the cache line.
  alignas(kCacheLine) Segment* front_;
  uint64_t front_end_ = kFirst + kSlots;
  uint64_t head_ = kFirst;
  uint64_t published_seen_ = kFirst;
  Atomic<uint64_t> taken_{kFirst};  // The size is `tail_` less this.
  bool streaming_ = false;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_SEGMENTED_FIFO_H_
