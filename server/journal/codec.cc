#include "server/journal/codec.h"

#include <xxhash.h>

#include <limits>
#include <utility>

#include "server/journal/sqlite.h"

namespace spool::server {

namespace {

constexpr size_t kMaxVarintBytes = 10;
constexpr size_t kChecksumBytes = 8;

constexpr uint64_t kStateMask = 0x0f;
constexpr uint64_t kRan = 0x10;
constexpr uint64_t kReleased = 0x20;
constexpr uint64_t kPurged = 0x40;
constexpr uint64_t kCallerRan = 0x80;

class Encoder {
 public:
  explicit Encoder(size_t numbers)
      : bytes_(numbers * kMaxVarintBytes + kChecksumBytes, '\0'), next_(bytes_.data()) {}

  void Put(uint64_t value) {
    for (; value >= 0x80; value >>= 7) *next_++ = static_cast<char>(value | 0x80);
    *next_++ = static_cast<char>(value);
  }

  void PutDifference(uint64_t value, uint64_t base) {
    const uint64_t difference = value - base;
    Put((difference << 1) ^ (0 - (difference >> 63)));
  }

  std::string Finish() && {
    uint64_t checksum = Checksum({bytes_.data(), next_});
    for (size_t i = 0; i < kChecksumBytes; ++i, checksum >>= 8)
      *next_++ = static_cast<char>(checksum);
    bytes_.resize(next_ - bytes_.data());
    return std::move(bytes_);
  }

 private:
  std::string bytes_;
  char* next_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {
    if (bytes.size() < kChecksumBytes) ThrowDamaged("a row is cut short");
    uint64_t checksum = 0;
    for (size_t i = 0; i < kChecksumBytes; ++i) {
      checksum = checksum << 8 | static_cast<uint8_t>(rest_.back());
      rest_.remove_suffix(1);
    }
    VerifyChecksum(rest_, checksum);
  }

  bool done() const { return rest_.empty(); }

  uint64_t Get() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    ThrowDamaged("a number is cut short");
  }

  uint64_t GetDifference(uint64_t base) {
    const uint64_t zigzag = Get();
    return base + ((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }

 private:
  std::string_view rest_;
};

uint64_t MicrosOf(WallTime time) { return ToInteger(time); }
WallTime TimeOf(uint64_t micros) { return FromInteger<WallTime>(static_cast<int64_t>(micros)); }

}  // namespace

uint64_t Checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

void VerifyChecksum(std::string_view bytes, uint64_t checksum) {
  if (Checksum(bytes) != checksum) ThrowDamaged("a row does not match its checksum");
}

void ThrowDamaged(const char* what) {
  throw JournalError(absl::StatusCode::kDataLoss, std::string("the journal is damaged: ") + what);
}

std::string EncodeSizes(std::span<const uint32_t> ends) {
  Encoder encoder(ends.size());
  uint32_t start = 0;
  for (const uint32_t end : ends) encoder.Put(end - std::exchange(start, end));
  return std::move(encoder).Finish();
}

std::vector<uint32_t> DecodeSizes(std::string_view bytes) {
  std::vector<uint32_t> ends;
  uint32_t end = 0;
  for (Decoder decoder(bytes); !decoder.done();) {
    const uint64_t size = decoder.Get();
    if (size > std::numeric_limits<uint32_t>::max() - end) ThrowDamaged("an input is too large");
    ends.push_back(end += size);
  }
  return ends;
}

std::string EncodeIds(std::span<const TaskId> ids) {
  Encoder encoder(ids.size());
  TaskId before = 0;
  for (const TaskId id : ids) encoder.PutDifference(id, std::exchange(before, id));
  return std::move(encoder).Finish();
}

std::vector<TaskId> DecodeIds(std::string_view bytes) {
  std::vector<TaskId> ids;
  TaskId id = 0;
  for (Decoder decoder(bytes); !decoder.done();) ids.push_back(id = decoder.GetDifference(id));
  return ids;
}

std::string EncodeOutcomes(std::span<const Outcome> outcomes) {
  constexpr size_t kNumbersEach = 6;
  Encoder encoder(outcomes.size() * kNumbersEach);
  const Outcome none;
  const Outcome* before = &none;
  for (const Outcome& outcome : outcomes) {
    encoder.Put(static_cast<uint64_t>(outcome.state) | (outcome.ran ? kRan : 0) |
                (outcome.caller_ran ? kCallerRan : 0) | (outcome.released ? kReleased : 0) |
                (outcome.purged ? kPurged : 0));
    encoder.Put(outcome.attempts);
    encoder.Put(outcome.size);
    encoder.PutDifference(outcome.index, before->index);
    encoder.PutDifference(MicrosOf(outcome.finished), MicrosOf(before->finished));
    if (outcome.ran) encoder.PutDifference(MicrosOf(outcome.started), MicrosOf(outcome.finished));
    before = &outcome;
  }
  return std::move(encoder).Finish();
}

std::vector<Outcome> DecodeOutcomes(std::string_view bytes) {
  std::vector<Outcome> outcomes;
  Outcome outcome;
  for (Decoder decoder(bytes); !decoder.done(); outcomes.push_back(outcome)) {
    const uint64_t flags = decoder.Get();
    outcome.state = static_cast<TaskState>(flags & kStateMask);
    if (!IsFinal(outcome.state) || outcome.state > kFinalStates.back()) {
      ThrowDamaged("a task has an unknown state");
    }
    outcome.ran = (flags & kRan) != 0;
    outcome.caller_ran = (flags & kCallerRan) != 0;
    outcome.released = (flags & kReleased) != 0;
    outcome.purged = (flags & kPurged) != 0;
    outcome.attempts = decoder.Get();
    outcome.size = decoder.Get();
    outcome.index = decoder.GetDifference(outcome.index);
    outcome.finished = TimeOf(decoder.GetDifference(MicrosOf(outcome.finished)));
    outcome.started =
        outcome.ran ? TimeOf(decoder.GetDifference(MicrosOf(outcome.finished))) : WallTime();
  }
  if (outcomes.empty()) ThrowDamaged("a block has no outcomes");
  return outcomes;
}

}  // namespace spool::server
