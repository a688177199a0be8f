// Stands in for core's atomic.h in the model checks, and hands every access to Relacy.

#ifndef SPOOL_INTERNAL_ATOMIC_H_
#define SPOOL_INTERNAL_ATOMIC_H_

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "tests/core/model/relacy_bridge.h"

namespace spool::model {

// Whether FailsWhenWeakened is trying the code without the ordering at `where`.
bool IsWeakened(Where where);

// The order to use in place of `order`. `below_seq_cst` is the strongest other that the access has.
inline std::memory_order Effective(std::memory_order order, std::memory_order below_seq_cst,
                                   Where where) {
  if (order == std::memory_order_relaxed || !IsWeakened(where)) return order;
  return order == std::memory_order_seq_cst ? below_seq_cst : std::memory_order_relaxed;
}

}  // namespace spool::model

namespace spool::internal {

inline constexpr size_t kCacheLine = alignof(std::max_align_t);  // all that Relacy's heap gives
inline constexpr int kSpinRounds = 1;

// NOLINTBEGIN(readability-identifier-naming, google-explicit-constructor): as std::atomic
template <typename T>
class Atomic {
  using Order = std::memory_order;
  using Where = model::Where;
  static constexpr Order kSeqCst = std::memory_order_seq_cst;

 public:
  Atomic() : Atomic(T{}) {}
  Atomic(T value, Where where = Where::current()) : cell_(model::NewAtomic(Bits(value), where)) {}
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;
  ~Atomic() { model::Delete(cell_); }

  T load(Order order = kSeqCst, Where where = Where::current()) const {
    order = model::Effective(order, std::memory_order_acquire, where);
    return Value(model::Load(cell_, order, where));
  }

  void store(T value, Order order = kSeqCst, Where where = Where::current()) {
    order = model::Effective(order, std::memory_order_release, where);
    model::Store(cell_, Bits(value), order, where);
  }

  T exchange(T value, Order order = kSeqCst, Where where = Where::current()) {
    return Modify([&](T) { return value; }, order, where);
  }
  T fetch_add(T value, Order order = kSeqCst, Where where = Where::current()) {
    return Modify([&](T old) { return old + value; }, order, where);
  }
  T fetch_sub(T value, Order order = kSeqCst, Where where = Where::current()) {
    return Modify([&](T old) { return old - value; }, order, where);
  }
  T fetch_or(T value, Order order = kSeqCst, Where where = Where::current()) {
    return Modify([&](T old) { return old | value; }, order, where);
  }
  T fetch_and(T value, Order order = kSeqCst, Where where = Where::current()) {
    return Modify([&](T old) { return old & value; }, order, where);
  }

  bool compare_exchange_strong(T& expected, T desired, Order success, Order failure,
                               Where where = Where::current()) {
    const uint64_t old = model::Peek(cell_);
    if (old == Bits(expected)) {
      success = model::Effective(success, std::memory_order_acq_rel, where);
      model::Commit(cell_, Bits(desired), success, where);
      return true;
    }
    failure = model::Effective(failure, std::memory_order_acquire, where);
    model::Commit(cell_, std::nullopt, failure, where);
    expected = Value(old);
    return false;
  }
  bool compare_exchange_strong(T& expected, T desired, Order order = kSeqCst,
                               Where where = Where::current()) {
    const Order failure = order == std::memory_order_acq_rel   ? std::memory_order_acquire
                          : order == std::memory_order_release ? std::memory_order_relaxed
                                                               : order;
    return compare_exchange_strong(expected, desired, order, failure, where);
  }
  bool compare_exchange_weak(T& expected, T desired, Order success, Order failure,
                             Where where = Where::current()) {
    return !FailsSpuriously() &&
           compare_exchange_strong(expected, desired, success, failure, where);
  }
  bool compare_exchange_weak(T& expected, T desired, Order order = kSeqCst,
                             Where where = Where::current()) {
    return !FailsSpuriously() && compare_exchange_strong(expected, desired, order, where);
  }

  model::AtomicCell* cell() const { return cell_; }

 private:
  static_assert(sizeof(T) <= sizeof(uint64_t));  // NOLINT(bugprone-sizeof-expression)

  union Punned {
    uint64_t bits;
    T value;
  };

  static uint64_t Bits(T value) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(T));  // NOLINT(bugprone-*)
    return bits;
  }
  static T Value(uint64_t bits) { return Punned{bits}.value; }
  static bool FailsSpuriously() { return model::Choose(8) == 0; }

  template <typename Change>
  T Modify(Change change, Order order, Where where) {
    const T old = Value(model::Peek(cell_));
    order = model::Effective(order, std::memory_order_acq_rel, where);
    model::Commit(cell_, Bits(static_cast<T>(change(old))), order, where);
    return old;
  }

  model::AtomicCell* cell_;
};

template <typename T>
class Plain {
 public:
  Plain() = default;  // reading it now is an error
  template <std::convertible_to<T> U>
  Plain(U value) {
    *this = value;
  }
  Plain(const Plain& other) { *this = other; }
  ~Plain() { model::Delete(cell_); }

  template <std::convertible_to<T> U>
  Plain& operator=(U value) {
    value_ = value;
    model::Write(cell_, model::Where::current());
    return *this;
  }
  Plain& operator=(const Plain& other) { return *this = static_cast<T>(other); }  // NOLINT

  operator T() const {
    model::Read(cell_, model::Where::current());
    return value_;
  }
  T operator->() const { return *this; }

 private:
  model::PlainCell* cell_ = model::NewPlain();
  T value_{};
};
// NOLINTEND(readability-identifier-naming, google-explicit-constructor)

inline void Fence(model::Where where = model::Where::current()) {
  if (!model::IsWeakened(where)) model::FullFence(where);
}

// Together these two promise what a pair of fences does. No code pairs a LightFence with another.
inline void LightFence(model::Where where = model::Where::current()) { Fence(where); }
inline bool HeavyFence(model::Where where = model::Where::current()) {
  if (model::Choose(16) == 0) return false;
  Fence(where);
  return true;
}

inline void CpuRelax() { model::Yield(); }

// The model has no clock: a wait with a deadline may time out at any moment.
inline void FutexWait(
    const Atomic<uint32_t>& word, uint32_t expected,
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max(),
    model::Where where = model::Where::current()) {
  model::Wait(word.cell(), expected, deadline != decltype(deadline)::max(), where);
}

inline void FutexWake(const Atomic<uint32_t>* word, int count) { model::Wake(word->cell(), count); }

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_ATOMIC_H_
