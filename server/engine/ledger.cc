#include "server/engine/ledger.h"

#include <algorithm>
#include <utility>

#include "server/engine/limits.h"

namespace spool::server {

namespace {

// A block is read whole, so these bound what it costs to read one small result.
constexpr size_t kBlockBytes = 256 * kKiB;
constexpr size_t kBlockOutcomes = 4'096;

constexpr size_t kReservedOutcomes = 256;

}  // namespace

void LedgerEntry::Write(const BatchHeader& batch, const BatchBody& body, WallTime now,
                        StoreWriter& writer) const {
  if (adds_batch) {
    writer.AddBatch(batch, finishes_batch ? std::optional(now) : std::nullopt);
  } else if (finishes_batch) {
    writer.FinishBatch(batch.first_id, now);
  }
  if (adds_body) writer.AddBody(batch, body);
  if (erases_body) writer.EraseBody(batch.first_id);
  for (const OutcomeBlock& block : blocks) writer.AddOutcomes(batch.first_id, block);
  for (const RetriedAttempt& attempt : retried) writer.AddAttempt(attempt);
  if (!marks.empty() && !finishes_batch) writer.AddMarks(batch.first_id, marks);
}

Ledger::Ledger(uint32_t count, const std::vector<Outcome>& stored)
    : count_(count),
      taken_(stored.size()),
      sealed_(true),
      batch_taken_(true),
      body_taken_(true),
      all_succeeded_(std::all_of(stored.begin(), stored.end(), [](const Outcome& outcome) {
        return outcome.state == TaskState::kSucceeded;
      })) {}

void Ledger::Seal(uint32_t count, bool ids_awaited) {
  count_ = count;
  ids_awaited_ = ids_awaited;
  sealed_ = true;
}

void Ledger::Add(const Outcome& outcome, std::string& payload, const std::string* version) {
  if (!outcome.ran) version = version_;
  if (blocks_.empty() || version != version_ || blocks_.back().outcomes.size() == kBlockOutcomes ||
      blocks_.back().payloads.size() + payload.size() > kBlockBytes) {
    blocks_.push_back({.plugin_version = version != nullptr ? *version : ""});
    blocks_.back().outcomes.reserve(std::min<size_t>(count_ - taken_, kReservedOutcomes));
    version_ = version;
  }
  OutcomeBlock& block = blocks_.back();
  block.outcomes.push_back(outcome);
  if (payload.size() > kBlockBytes) {
    block.payloads.swap(payload);
  } else {
    block.payloads += payload;
  }
}

LedgerEntry Ledger::TakeEntry(bool durable) {
  LedgerEntry entry{.adds_batch = !batch_taken_,
                    .blocks = std::exchange(blocks_, {}),
                    .retried = std::exchange(retried_, {}),
                    .marks = std::exchange(marks_, {})};
  if (entry.adds_batch) entry.counts.accepted = count_;
  for (const OutcomeBlock& block : entry.blocks) {
    taken_ += block.outcomes.size();
    for (const Outcome& outcome : block.outcomes) {
      ++entry.counts[outcome.state];
      all_succeeded_ = all_succeeded_ && outcome.state == TaskState::kSucceeded;
    }
  }
  entry.finishes_batch = taken_ == count_;

  // The body is stored to run a task again after a crash, and to show one that did not succeed. A
  // batch that has succeeded by the time of its first commit never needs it written.
  const bool needs_body = !all_succeeded_ || (durable && !entry.finishes_batch);
  entry.adds_body = needs_body && !body_taken_;
  entry.erases_body = !needs_body && body_taken_;
  body_taken_ = needs_body;
  batch_taken_ = true;

  return entry;
}

}  // namespace spool::server
