// What a batch has yet to store: gathers its outcomes into blocks, and works out which rows each
// commit must add and remove.

#ifndef SPOOL_SERVER_ENGINE_LEDGER_H_
#define SPOOL_SERVER_ENGINE_LEDGER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "server/engine/records.h"
#include "server/engine/store.h"

namespace spool::server {

// What the recorder writes for a batch in one go.
struct LedgerEntry {
  bool adds_batch = false;
  bool adds_body = false;
  bool erases_body = false;
  bool finishes_batch = false;
  std::vector<OutcomeBlock> blocks;
  std::vector<RetriedAttempt> retried;
  Marks marks;
  TaskCounts counts;

  void Write(const BatchHeader& batch, const BatchBody& body, WallTime now,
             StoreWriter& writer) const;
};

// Not thread-safe: its batch's mutex guards it.
class Ledger {
 public:
  // For a batch that is being admitted. Nothing is due until it is sealed.
  Ledger() = default;

  // For a batch that was read back from the store, with the outcomes that it had there.
  Ledger(uint32_t count, const std::vector<Outcome>& stored);

  // Admission is over, and accepted the first `count` tasks. `ids_awaited` says that their
  // storing should not wait for the first outcome.
  void Seal(uint32_t count, bool ids_awaited);

  // Takes the payload's buffer if it is large. `version` is null if no plugin gave one.
  void Add(const Outcome& outcome, std::string& payload, const std::string* version);
  void Add(const RetriedAttempt& attempt) { retried_.push_back(attempt); }
  Marks& marks() { return marks_; }

  // How soon the next entry should be written. It only rises, until the entry is taken.
  enum class Due : uint8_t { kNot, kSoon, kNow };
  Due due() const {
    if (!sealed_) return Due::kNot;
    if (!blocks_.empty() || !retried_.empty()) return Due::kNow;
    if (!batch_taken_ && ids_awaited_) return Due::kNow;
    return !batch_taken_ || !marks_.empty() ? Due::kSoon : Due::kNot;
  }

  LedgerEntry TakeEntry(bool durable);

 private:
  uint32_t count_ = 0;
  uint32_t taken_ = 0;  // Outcomes that have gone into entries.
  bool sealed_ = false;
  bool ids_awaited_ = false;
  bool batch_taken_ = false;
  bool body_taken_ = false;
  bool all_succeeded_ = true;
  std::vector<OutcomeBlock> blocks_;
  const std::string* version_ = nullptr;  // The last block's.
  std::vector<RetriedAttempt> retried_;
  Marks marks_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_LEDGER_H_
