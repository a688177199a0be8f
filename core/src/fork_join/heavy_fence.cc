#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spool/internal/atomic.h"

namespace spool::internal {
namespace {

bool Membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

bool HeavyFenceAvailable() {
  static const bool registered = Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  return registered;
}

bool HeavyFence() { return Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

}  // namespace spool::internal
