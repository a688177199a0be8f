#include "tests/core/model/relacy_bridge.h"

#include <array>
#include <cstddef>
#include <memory>
#include <relacy/context.hpp>
// The rest needs the context.
#include <relacy/atomic.hpp>
#include <relacy/atomic_fence.hpp>
#include <relacy/backoff.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/semaphore.hpp>
#include <relacy/var.hpp>

namespace spool::model {

struct AtomicCell : rl::atomic<uint64_t> {};
struct PlainCell : rl::var<int> {};

namespace {

// Relacy replaces the allocator with inline functions. Every file must get the same ones.
[[gnu::used]] void* (*const kNew)(size_t) = &::operator new;
[[gnu::used]] void (*const kDelete)(void*) noexcept = &::operator delete;

// No cell is reused within an execution, so Relacy notices a use after Delete.
template <typename Cell>
class Cells {
 public:
  Cell* New() {
    Require(used_ < kCapacity);
    live_[used_] = true;
    return std::construct_at(first() + used_++);
  }

  void Delete(Cell* cell) {
    live_[cell - first()] = false;
    std::destroy_at(cell);
  }

  bool IsLive(Cell* cell) { return live_[cell - first()]; }

  void DeleteAll() {
    for (size_t i = 0; i < used_; ++i) {
      if (live_[i]) Delete(first() + i);
    }
  }

  // A failed execution is abandoned, with no clean-up.
  void Forget() { used_ = 0; }

 private:
  static constexpr size_t kCapacity = 1 << 14;

  Cell* first() { return reinterpret_cast<Cell*>(storage_.data()); }

  alignas(Cell) std::array<std::byte, kCapacity * sizeof(Cell)> storage_;
  std::array<bool, kCapacity> live_;
  size_t used_ = 0;
};

Cells<AtomicCell> atomics;
Cells<PlainCell> plains;
Scenario* (*make_scenario)();
int scenario_threads;

struct Suite : rl::test_suite<Suite, kMaxThreads> {
  void before() {  // NOLINT(readability-identifier-naming)
    atomics.Forget();
    plains.Forget();
    scenario = make_scenario();
  }

  void thread(unsigned index) const {  // NOLINT(readability-identifier-naming)
    if (static_cast<int>(index) < scenario_threads) scenario->RunThread(static_cast<int>(index));
  }

  void after() const {  // NOLINT(readability-identifier-naming)
    delete scenario;
    atomics.DeleteAll();
    plains.DeleteAll();
  }

  Scenario* scenario = nullptr;
};

rl::debug_info Info(Where where) { return {"", where.file_name(), where.line()}; }

rl::memory_order Order(std::memory_order order) {
  static_assert(rl::mo_relaxed == static_cast<int>(std::memory_order_relaxed) &&
                rl::mo_seq_cst == static_cast<int>(std::memory_order_seq_cst));
  return static_cast<rl::memory_order>(order);
}

}  // namespace

std::optional<std::string> Explore(Scenario* (*make)(), int threads, int executions) {
  make_scenario = make;
  scenario_threads = threads;
  rl::ostringstream history;
  rl::ostringstream progress;
  rl::test_params params;
  params.iteration_count = executions;
  params.execution_depth_limit = 20'000;
  params.output_stream = &history;
  params.progress_stream = &progress;
  if (rl::simulate<Suite>(params)) return std::nullopt;
  return std::string(history.view());
}

void Require(bool condition, Where where) {
  if (!condition) rl::ctx().fail_test("Require", rl::test_result_user_assert_failed, Info(where));
}

int ThreadIndex() { return static_cast<int>(rl::thread_index()); }
unsigned Choose(unsigned count) { return rl::rand(count); }
void Yield(Where where) { rl::yield(1, Info(where)); }

AtomicCell* NewAtomic(uint64_t value, Where where) {
  AtomicCell* cell = atomics.New();
  const rl::preemption_disabler indivisible(rl::ctx());
  Store(cell, value, std::memory_order_relaxed, where);
  return cell;
}

void Delete(AtomicCell* cell) { atomics.Delete(cell); }

uint64_t Load(AtomicCell* cell, std::memory_order order, Where where) {
  return cell->load(Order(order), Info(where));
}

void Store(AtomicCell* cell, uint64_t value, std::memory_order order, Where where) {
  cell->store(value, Order(order), Info(where));
}

uint64_t Peek(AtomicCell* cell) {
  rl::ctx().sched();
  return cell->debug_value();
}

void Commit(AtomicCell* cell, std::optional<uint64_t> value, std::memory_order order, Where where) {
  const rl::preemption_disabler indivisible(rl::ctx());
  if (value) {
    cell->exchange(*value, Order(order), Info(where));
  } else {
    uint64_t other = ~cell->debug_value();
    cell->compare_exchange_strong(other, 0, Order(order), Info(where));
  }
}

void FullFence(Where where) {
  rl::ctx().sched();
  rl::atomic_thread_fence(rl::mo_seq_cst, Info(where));
}

void Wait(AtomicCell* cell, uint64_t expected, bool may_time_out, Where where) {
  if (Peek(cell) != expected) return Commit(cell, std::nullopt, std::memory_order_relaxed, where);
  // No spurious wake-ups, which would hide a lost one.
  cell->wait(rl::ctx(), may_time_out, false, Info(where));
}

void Wake(AtomicCell* cell, int count) {
  rl::ctx().sched();
  if (atomics.IsLive(cell)) cell->wake(rl::ctx(), count, RL_INFO);
}

PlainCell* NewPlain() { return plains.New(); }
void Delete(PlainCell* cell) { plains.Delete(cell); }
void Read(PlainCell* cell, Where where) { (*cell)(Info(where)).load(); }
void Write(PlainCell* cell, Where where) { (*cell)(Info(where)).store(0); }

}  // namespace spool::model
