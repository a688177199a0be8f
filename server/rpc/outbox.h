// The answers that a stream has yet to send. Whatever gathers while one message is being written
// goes out as the next, so answers are batched without ever being delayed. Not thread-safe.

#ifndef SPOOL_SERVER_RPC_OUTBOX_H_
#define SPOOL_SERVER_RPC_OUTBOX_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>

#include "absl/status/status.h"
#include "server/engine/records.h"
#include "spool/v1/task.pb.h"

namespace spool::server {

class Outbox {
 public:
  void AddAcceptance(uint64_t submission, const BatchHeader& batch);
  void AddRefusal(uint64_t submission, uint32_t index, uint32_t count, const absl::Status& why);
  void AddOutcomes(const BatchHeader& batch, const OutcomeBlock& block);

  bool empty() const { return messages_.empty(); }

  // The client is not keeping up, and should not be given more work to do so.
  bool backed_up() const;

  // The oldest message, which stays valid until the next call.
  const v1::StreamResponse& Take();

 private:
  struct Message {
    v1::StreamResponse response;
    size_t bytes = 0;  // An estimate, from above.
    bool reusable = true;
  };

  // The message to which an answer of that size is to be added.
  Message& RoomFor(size_t bytes);

  std::deque<std::unique_ptr<Message>> messages_;
  size_t bytes_ = 0;
  std::unique_ptr<Message> taken_;
  std::unique_ptr<Message> spare_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_OUTBOX_H_
