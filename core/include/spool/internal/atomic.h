// The vocabulary of Spool's lock-free code. The model checks compile that code against another
// version of this header, so what they check is what ships.

#ifndef SPOOL_INTERNAL_ATOMIC_H_
#define SPOOL_INTERNAL_ATOMIC_H_

#include <atomic>

namespace spool::internal {

template <typename T>
using Atomic = std::atomic<T>;

// An ordinary variable that several threads use in turn. The model checks look for races on it.
template <typename T>
using Plain = T;

// Keeps this thread's earlier stores ahead of its later loads. Never use it to publish data:
// ThreadSanitizer does not understand fences.
inline void Fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

// Costs no instruction, and acts as a Fence towards threads that call HeavyFence.
inline void LightFence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// Whether the kernel offers this process the membarrier call, which some sandboxes refuse.
bool HeavyFenceAvailable();

// Makes every thread of the process execute a fence, which takes microseconds. False if refused.
[[nodiscard]] bool HeavyFence();

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_ATOMIC_H_
