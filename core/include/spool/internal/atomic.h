// All that the library's lock-free code asks of the processor and the kernel. The model checks
// put a header of their own in the place of this one, and so check the code that ships.

#ifndef SPOOL_INTERNAL_ATOMIC_H_
#define SPOOL_INTERNAL_ATOMIC_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace spool::internal {

inline constexpr size_t kCacheLine = 64;

// How many pauses, each twice as long as the last, a thread sits out before it sleeps.
inline constexpr int kSpinRounds = 6;

template <typename T>
using Atomic = std::atomic<T>;

// Data that atomics or locks protect. The model checks report races on it.
template <typename T>
using Plain = T;

inline void Fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

// Costs no instruction, and acts as a Fence towards threads that call HeavyFence.
inline void LightFence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// Whether the kernel offers this process the membarrier call, which some sandboxes refuse.
bool HeavyFenceAvailable();

// Makes every thread of the process execute a fence, which takes microseconds. False if refused.
[[nodiscard]] bool HeavyFence();

inline void CpuRelax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Sleeps while `word` holds `expected`, until `deadline` at most. May return for no reason.
void FutexWait(
    const Atomic<uint32_t>& word, uint32_t expected,
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max());

// Wakes up to `count` sleepers. Only the address is used, so the word may be gone by now.
void FutexWake(const Atomic<uint32_t>* word, int count);

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_ATOMIC_H_
