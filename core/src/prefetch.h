#ifndef SPOOL_CORE_SRC_PREFETCH_H_
#define SPOOL_CORE_SRC_PREFETCH_H_

namespace spool::internal {

// Starts to fetch a cache line that this core is about to write. Any address will do.
inline void PrefetchForWrite(const void* address) {
#ifdef __x86_64__
  asm("prefetchw (%0)" : : "r"(address));  // The builtin gives a read, unless -march allows more.
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_PREFETCH_H_
