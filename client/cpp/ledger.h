#ifndef SPOOL_CLIENT_CPP_LEDGER_H_
#define SPOOL_CLIENT_CPP_LEDGER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>

#include "absl/status/status.h"
#include "client/cpp/batch.h"
#include "client/cpp/id_ranges.h"

namespace spool::client::internal {

// What the daemon still owes on one stream: matches its answers to the tasks that wait for them.
class Ledger {
 public:
  // Batches are added in the order in which they are written.
  void Add(std::shared_ptr<Batch> batch);
  // Takes results out of `response`. False if it answers what was never asked.
  bool Apply(v1::StreamResponse& response);

  // Every task has been accepted or refused.
  bool AllAnswered() const { return submissions_.empty(); }
  bool AllFinished() const { return submissions_.empty() && runs_.empty(); }
  // Batches, or parts of them, that are still owed something.
  size_t outstanding() const { return submissions_.size() + runs_.size(); }

  // Whether `TakeUnfinished` has something to give.
  bool HasUnfinished() const;
  // Accepted tasks that have no outcome yet, each only once, the latest first.
  IdRanges TakeUnfinished();

  // Ends the last `count` batches, which were not written after all.
  void Withdraw(size_t count, const absl::Status& status);
  // Ends every task that is still owed something.
  void FailAll(const absl::Status& status);

 private:
  struct Submission {
    std::shared_ptr<Batch> batch;
    uint32_t unanswered;
  };

  // Tasks of one batch that took consecutive ids.
  struct Run {
    std::shared_ptr<Batch> batch;
    uint32_t index;
    uint32_t count;
    uint32_t unfinished;
    bool taken = false;
  };
  // By first id. Submissions that repeat a request id have the same one.
  using Runs = std::multimap<uint64_t, Run>;

  // Counts the tasks that an acceptance or a refusal covers as answered, and gives their batch.
  template <typename Answer>
  std::shared_ptr<Batch> Answered(const Answer& answer);
  // Calls `complete(batch, index, last)` for each future of task `id`. `hint` is the last run used.
  template <typename Complete>
  void Finished(uint64_t id, Runs::iterator& hint, Complete complete);
  static void FailRest(Batch& batch, uint32_t index, uint32_t count, const absl::Status& status);

  // From the oldest that is not fully answered, whose number on the stream is `first_submission_`.
  std::deque<Submission> submissions_;
  uint64_t first_submission_ = 0;
  Runs runs_;
};

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_LEDGER_H_
