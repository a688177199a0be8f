#ifndef SPOOL_CLIENT_CPP_OUTBOX_H_
#define SPOOL_CLIENT_CPP_OUTBOX_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "client/cpp/batch.h"
#include "client/cpp/id_ranges.h"

namespace spool::client::internal {

// A `StreamRequest` on the wire: `head`, then `body`.
struct Message {
  std::string head;
  std::string body;
  // It continues an input, and so can carry nothing else.
  bool chunk = false;
};

// Turns tasks into the messages of one stream. An input is copied once, straight into its wire
// form, which is why this file and not Protobuf writes the repeated field.
class Outbox {
 public:
  explicit Outbox(std::string pool);

  const std::string& pool() const { return pool_; }

  // Such an input needs a batch to itself, and fills it.
  static bool NeedsChunks(std::string_view input);

  // The batch that is being filled, if any.
  const std::shared_ptr<Batch>& open() const { return open_; }
  void Open(std::shared_ptr<Batch> batch);
  // Adds a task to it, and gives the task's index.
  uint32_t Add(std::string_view input, std::string_view key);
  bool Full() const;
  // Queues its messages, and hands it over.
  std::shared_ptr<Batch> Seal();

  // Messages that are ready to be written.
  bool empty() const { return ready_.empty(); }
  size_t bytes() const { return bytes_; }
  // The next of them, or an empty one. Moves as many of `releases` into it as it can carry.
  Message Take(IdRanges& releases);
  // Drops the submissions of which nothing has been taken, and says how many they were.
  size_t DropUnsent();

 private:
  // Gives the empty key to the open batch's tasks that have none.
  void PadKeys();
  void Push(Message message);

  const std::string pool_;
  // Random, so that request ids differ between clients and between runs.
  const std::string request_prefix_;
  uint64_t requests_ = 0;

  std::shared_ptr<Batch> open_;
  // Its inputs, encoded, and what is left of an input that is too large for one message.
  std::string inputs_;
  std::deque<std::string> chunks_;
  size_t chunked_size_ = 0;
  // The keys of its first `keyed_` tasks, encoded. A batch has none, or one for each task.
  std::string keys_;
  uint32_t keyed_ = 0;

  std::deque<Message> ready_;
  size_t bytes_ = 0;
};

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_OUTBOX_H_
