#include "server/plugins/task_note.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <memory>

namespace spool::server {
namespace {

constexpr size_t kSignalStackBytes = 64 << 10;
// What a shell reports for a program that a signal ended, less the signal.
constexpr int kSignalStatus = 128;

std::span<NoteSlot> all_slots;
pid_t owner = 0;  // A plugin's fork() shares the slots, but its death is not the daemon's.

// Whether the thread that has the signal also caused it, unlike one sent by kill(1) or a watchdog.
bool IsOwnDoing(const siginfo_t& info) {
  return info.si_code > 0 || (info.si_code == SI_TKILL && info.si_pid == owner);
}

}  // namespace

// A thread's hold on a slot, and the stack on which it can handle the overflow of its own.
class TaskNote::Lease {
 public:
  Lease() {
    slot = &spare_;
    for (NoteSlot& candidate : all_slots) {
      if (!candidate.taken && !candidate.taken.exchange(true)) {
        slot = &candidate;
        break;
      }
    }
    const stack_t stack{.ss_sp = stack_.get(), .ss_size = kSignalStackBytes};
    sigaltstack(&stack, &outer_stack_);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // exit() destroys its caller's thread-locals first. Going on from here would destroy static
  // objects under the other tasks, and one of those could be blamed for the crash.
  ~Lease() {
    if (noted != nullptr) {
      if (getpid() != owner) return;
      Blame(NoteSlot::kExited);
      std::_Exit(EXIT_FAILURE);
    }
    sigaltstack(&outer_stack_, nullptr);
    slot->taken = false;
    slot = nullptr;
  }

 private:
  NoteSlot spare_{};  // Past the last slot, a thread's tasks go unwatched.
  std::unique_ptr<char[]> stack_ = std::make_unique_for_overwrite<char[]>(kSignalStackBytes);
  stack_t outer_stack_{};
};

void TaskNote::TakeSlot() { thread_local const Lease lease; }

void TaskNote::Blame(int32_t fatal) {
  if (noted != nullptr && getpid() == owner) slot->fatal = fatal;
}

void KeepNotesIn(std::span<NoteSlot> slots) {
  all_slots = slots;
  owner = getpid();
  struct sigaction action{};
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER);
  action.sa_sigaction = [](int signal, siginfo_t* info, void* /*context*/) {
    if (IsOwnDoing(*info)) TaskNote::Blame(signal);
    raise(signal);
    std::_Exit(kSignalStatus + signal);  // PID 1 survives its own signals.
  };
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS}) {
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace spool::server
