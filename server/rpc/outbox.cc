#include "server/rpc/outbox.h"

#include <utility>

#include "server/rpc/messages.h"

namespace spool::server {

namespace {

constexpr size_t kMessageBytes = 512 * kKiB;
constexpr size_t kSuccessBytes = 32;
constexpr size_t kAnswerBytes = 768;  // Covers a task's names and request id.

// Past this the stream stops reading, and results are left in the store for ReadOutput.
constexpr size_t kBacklogBytes = 64 * kMiB;

}  // namespace

void Outbox::AddAcceptance(uint64_t submission, const BatchHeader& batch) {
  v1::Acceptance& acceptance = *RoomFor(kSuccessBytes).response.add_accepted();
  acceptance.set_submission(submission);
  acceptance.set_index(batch.request_index);
  acceptance.set_count(batch.count);
  acceptance.set_first_id(batch.first_id);
}

void Outbox::AddRefusal(uint64_t submission, uint32_t index, uint32_t count,
                        const absl::Status& why) {
  server::AddRefusal(submission, index, count, why,
                     *RoomFor(kSuccessBytes + why.message().size()).response.mutable_refused());
}

void Outbox::AddOutcomes(const BatchHeader& batch, const OutcomeBlock& block) {
  const size_t inline_limit = backed_up() ? kAnswerBytes : kMaxInlineBytes;
  block.ForEach([&](const Outcome& outcome, std::string_view payload) {
    const bool succeeded = outcome.state == TaskState::kSucceeded;
    if (succeeded && outcome.attempts == 1 && (batch.options.no_result || !outcome.released) &&
        payload.size() <= inline_limit) {
      Message& message = RoomFor(kSuccessBytes + payload.size());
      message.response.add_succeeded_ids(batch.first_id + outcome.index);
      message.response.add_outputs()->assign(payload);
      message.reusable &= payload.size() <= kReusedStringBytes;
    } else {
      TaskInfo task = Describe(batch, block, outcome, payload, inline_limit);
      Message& message = RoomFor(kAnswerBytes + task.output.size() + task.error.size());
      message.reusable = false;
      ToProto(std::move(task), *message.response.add_finished());
    }
  });
}

bool Outbox::backed_up() const { return bytes_ > kBacklogBytes; }

const v1::StreamResponse& Outbox::Take() {
  if (taken_ && taken_->reusable) spare_ = std::move(taken_);
  taken_ = std::move(messages_.front());
  messages_.pop_front();
  bytes_ -= taken_->bytes;
  return taken_->response;
}

Outbox::Message& Outbox::RoomFor(size_t bytes) {
  if (messages_.empty() || messages_.back()->bytes + bytes > kMessageBytes) {
    messages_.push_back(spare_ ? std::move(spare_) : std::make_unique<Message>());
    messages_.back()->response.Clear();
    messages_.back()->bytes = 0;
  }
  messages_.back()->bytes += bytes;
  bytes_ += bytes;
  return *messages_.back();
}

}  // namespace spool::server
