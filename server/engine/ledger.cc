#include "server/engine/ledger.h"

#include <algorithm>
#include <utility>

#include "server/engine/limits.h"

namespace spool::server {

namespace {

// A block is read whole, so this bounds what it costs to read one small result.
constexpr size_t kBlockBytes = 256 * kKiB;

}  // namespace

void LedgerEntry::Write(const BatchHeader& batch, const Inputs& inputs, WallTime now,
                        StoreWriter& writer) const {
  if (adds_batch) {
    writer.AddBatch(batch, finishes_batch ? std::optional(now) : std::nullopt);
  } else if (finishes_batch) {
    writer.FinishBatch(batch.first_id, now);
  }
  if (adds_inputs) writer.AddInputs(batch.first_id, inputs);
  if (erases_inputs) writer.EraseInputs(batch.first_id);
  for (const OutcomeBlock& block : blocks) writer.AddOutcomes(batch.first_id, block);
}

Ledger::Ledger(uint32_t count, const std::vector<Outcome>& stored)
    : count_(count),
      taken_(stored.size()),
      sealed_(true),
      batch_taken_(true),
      inputs_taken_(true),
      all_succeeded_(std::all_of(stored.begin(), stored.end(), [](const Outcome& outcome) {
        return outcome.state == TaskState::kSucceeded;
      })) {}

void Ledger::Seal(uint32_t count) {
  count_ = count;
  sealed_ = true;
}

void Ledger::Add(const Outcome& outcome, std::string& payload) {
  if (blocks_.empty() || blocks_.back().payloads.size() + payload.size() > kBlockBytes) {
    blocks_.emplace_back();
  }
  OutcomeBlock& block = blocks_.back();
  block.outcomes.push_back(outcome);
  if (payload.size() > kBlockBytes) {
    block.payloads.swap(payload);
  } else {
    block.payloads += payload;
  }
}

bool Ledger::BecameDue() {
  if (due_ || !sealed_ || (batch_taken_ && blocks_.empty())) return false;
  due_ = true;
  return true;
}

LedgerEntry Ledger::TakeEntry(bool durable) {
  LedgerEntry entry{.adds_batch = !batch_taken_, .blocks = std::exchange(blocks_, {})};
  if (entry.adds_batch) entry.counts.accepted = count_;
  for (const OutcomeBlock& block : entry.blocks) {
    taken_ += block.outcomes.size();
    for (const Outcome& outcome : block.outcomes) {
      ++entry.counts[outcome.state];
      all_succeeded_ = all_succeeded_ && outcome.state == TaskState::kSucceeded;
    }
  }
  entry.finishes_batch = taken_ == count_;

  // Inputs are stored to run a task again after a crash, and to show one that did not succeed. A
  // batch that has succeeded by the time of its first commit never needs them written.
  const bool needs_inputs = !all_succeeded_ || (durable && !entry.finishes_batch);
  entry.adds_inputs = needs_inputs && !inputs_taken_;
  entry.erases_inputs = !needs_inputs && inputs_taken_;
  inputs_taken_ = needs_inputs;
  batch_taken_ = true;
  due_ = false;
  return entry;
}

}  // namespace spool::server
