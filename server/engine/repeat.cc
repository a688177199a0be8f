#include "server/engine/repeat.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/engine/batch.h"

namespace spool::server {

namespace {

void SendStored(Store& store, const BatchHeader& batch, const std::vector<bool>& to_come,
                SubmissionObserver& observer) {
  size_t missing = std::count(to_come.begin(), to_come.end(), false);
  if (missing == 0) return;
  const absl::Status status = store.ForEachBlock(batch.ids(), [&](const OutcomeBlock& block) {
    // The outcomes of a block are stored together, so one speaks for all.
    if (to_come[block.outcomes.front().index]) return;
    missing -= block.outcomes.size();
    observer.OnOutcomes(batch, block);
  });
  if (missing == 0) return;
  observer.OnLost(!status.ok() ? status
                               : absl::NotFoundError(absl::StrCat(
                                     "task ", batch.first_id, " has just expired or been purged")));
}

}  // namespace

void AnswerAgain(const std::shared_ptr<Pool>& pool, const BatchHeader& batch,
                 const std::shared_ptr<SubmissionObserver>& observer) {
  observer->OnAccepted(batch);
  if (!observer->WantsOutcomes()) return;
  const std::shared_ptr<Batch> live = pool->BatchFrom(batch.first_id);
  std::vector<bool> to_come = live && live->ids().first == batch.first_id
                                  ? live->Follow(observer)
                                  : std::vector<bool>(batch.count);
  pool->context().Post([&store = pool->recorder().store(), batch, to_come = std::move(to_come),
                        observer] { SendStored(store, batch, to_come, *observer); });
}

}  // namespace spool::server
