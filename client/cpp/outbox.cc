#include "client/cpp/outbox.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/task_options.h"

namespace spool::client::internal {
namespace {

using google::protobuf::io::CodedOutputStream;

constexpr uint32_t kBatchTasks = 2048;
constexpr size_t kBatchBytes = size_t{256} << 10;
constexpr size_t kChunkBytes = size_t{1} << 20;
// What a queued message is taken to cost beyond its bytes, so that tiny ones are bounded too.
constexpr size_t kMessageOverhead = 512;

// Appends what precedes `length` bytes of a string or a message.
void AppendFieldHead(std::string& wire, uint32_t field, size_t length) {
  constexpr uint32_t kLengthDelimited = 2;
  uint8_t head[10];
  uint8_t* end = CodedOutputStream::WriteTagToArray(field << 3 | kLengthDelimited, head);
  end = CodedOutputStream::WriteVarint32ToArray(length, end);
  wire.append(reinterpret_cast<const char*>(head), end - head);
}

std::string RandomPrefix() {
  std::random_device random;
  std::string prefix;
  for (int word = 0; word < 3; ++word)
    absl::StrAppend(&prefix, absl::Hex(random(), absl::kZeroPad8));
  return prefix + "-";
}

size_t Cost(const Message& message) { return message.body.size() + kMessageOverhead; }

}  // namespace

Outbox::Outbox(std::string pool) : pool_(std::move(pool)), request_prefix_(RandomPrefix()) {}

void Outbox::Open(std::shared_ptr<Batch> batch) { open_ = std::move(batch); }

bool Outbox::NeedsChunks(std::string_view input) { return input.size() > kChunkBytes; }

uint32_t Outbox::Add(std::string_view input, std::string_view key) {
  if (!key.empty()) {
    PadKeys();
    AppendFieldHead(keys_, v1::SubmitRequest::kKeysFieldNumber, key.size());
    keys_.append(key);
    ++keyed_;
  }
  if (NeedsChunks(input)) {
    chunked_size_ = input.size();
    for (size_t offset = kChunkBytes; offset < input.size(); offset += kChunkBytes) {
      chunks_.emplace_back(input.substr(offset, kChunkBytes));
    }
    input = input.substr(0, kChunkBytes);
  }
  // A second task suggests a burst, which should not be copied again and again as it grows.
  if (open_->size() == 1) inputs_.reserve(std::min(inputs_.size() * kBatchTasks, kBatchBytes));
  AppendFieldHead(inputs_, v1::SubmitRequest::kInputsFieldNumber, input.size());
  inputs_.append(input);
  return open_->Add();
}

void Outbox::PadKeys() {
  for (; keyed_ < open_->size(); ++keyed_) {
    AppendFieldHead(keys_, v1::SubmitRequest::kKeysFieldNumber, 0);
  }
}

bool Outbox::Full() const {
  return open_->size() >= kBatchTasks || inputs_.size() + keys_.size() >= kBatchBytes;
}

std::shared_ptr<Batch> Outbox::Seal() {
  if (keyed_ > 0) {
    PadKeys();
    inputs_ += std::exchange(keys_, {});
    keyed_ = 0;
  }
  v1::SubmitRequest submit;
  submit.set_pool(pool_);
  submit.set_type(open_->type());
  Fill(submit, open_->options());
  if (submit.request_id().empty())
    submit.set_request_id(absl::StrCat(request_prefix_, ++requests_));
  v1::StreamRequest request;
  request.set_detach(open_->options().detach);
  request.set_input_size(std::exchange(chunked_size_, 0));

  Message first{.head = request.SerializeAsString(), .body = std::exchange(inputs_, {})};
  AppendFieldHead(first.head, v1::StreamRequest::kSubmitFieldNumber,
                  submit.ByteSizeLong() + first.body.size());
  submit.AppendToString(&first.head);
  Push(std::move(first));
  for (; !chunks_.empty(); chunks_.pop_front()) {
    Message next{.body = std::move(chunks_.front()), .chunk = true};
    AppendFieldHead(next.head, v1::StreamRequest::kInputChunkFieldNumber, next.body.size());
    Push(std::move(next));
  }
  open_->Seal();
  return std::move(open_);
}

void Outbox::Push(Message message) {
  bytes_ += Cost(message);
  ready_.push_back(std::move(message));
}

Message Outbox::Take(IdRanges& releases) {
  Message message;
  if (!ready_.empty()) {
    message = std::move(ready_.front());
    ready_.pop_front();
    bytes_ -= Cost(message);
  }
  if (!message.chunk && !releases.empty()) {
    const auto first =
        releases.end() - std::min<ptrdiff_t>(std::ssize(releases), kMaxRangesInMessage);
    v1::StreamRequest request;
    request.mutable_release()->Add(first, releases.end());
    releases.erase(first, releases.end());
    message.head.insert(0, request.SerializeAsString());
  }
  return message;
}

size_t Outbox::DropUnsent() {
  const auto first = std::ranges::find(ready_, false, &Message::chunk);
  size_t submissions = 0;
  for (auto message = first; message != ready_.end(); ++message) {
    bytes_ -= Cost(*message);
    if (!message->chunk) ++submissions;
  }
  ready_.erase(first, ready_.end());
  return submissions;
}

}  // namespace spool::client::internal
