// Relacy behind plain functions, so that its macros and its compile time stay in one file.

#ifndef SPOOL_TESTS_CORE_MODEL_RELACY_BRIDGE_H_
#define SPOOL_TESTS_CORE_MODEL_RELACY_BRIDGE_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string>

namespace spool::model {

using Where = std::source_location;

// A small concurrent program, built afresh for each execution. Its destructor runs once all its
// threads have ended, and may Require things of the outcome.
class Scenario {
 public:
  virtual ~Scenario() = default;
  virtual void RunThread(int index) = 0;
};

inline constexpr int kMaxThreads = 4;

// Runs executions under a seeded random scheduler. Returns the history of the first that races,
// deadlocks, spins for ever or fails a Require.
std::optional<std::string> Explore(Scenario* (*make)(), int threads, int executions);

// For use within a scenario.
void Require(bool condition, Where where = Where::current());
int ThreadIndex();
unsigned Choose(unsigned count);             // any number below `count`
void Yield(Where where = Where::current());  // every spin loop must call this

// The memory of the model. What is never deleted goes at the end of the execution.
struct AtomicCell;
AtomicCell* NewAtomic(uint64_t value, Where where);
void Delete(AtomicCell* cell);
uint64_t Load(AtomicCell* cell, std::memory_order order, Where where);
void Store(AtomicCell* cell, uint64_t value, std::memory_order order, Where where);
// A read-modify-write is Peek, which lets other threads run and then gives the latest value,
// followed at once by Commit, with no value for a comparison that failed.
uint64_t Peek(AtomicCell* cell);
void Commit(AtomicCell* cell, std::optional<uint64_t> value, std::memory_order order, Where where);
void FullFence(Where where);
// A futex, which orders nothing but its own comparison. The cell may be gone by Wake.
void Wait(AtomicCell* cell, uint64_t expected, bool may_time_out, Where where);
void Wake(AtomicCell* cell, int count);

struct PlainCell;
PlainCell* NewPlain();
void Delete(PlainCell* cell);
void Read(PlainCell* cell, Where where);
void Write(PlainCell* cell, Where where);

}  // namespace spool::model

#endif  // SPOOL_TESTS_CORE_MODEL_RELACY_BRIDGE_H_
