// The bytes inside the journal's BLOBs. Numbers are LEB128 varints, and each encoding ends in the
// little-endian XXH3 of what precedes it. Decoding damaged bytes throws JournalError.

#ifndef SPOOL_SERVER_JOURNAL_CODEC_H_
#define SPOOL_SERVER_JOURNAL_CODEC_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/records.h"

namespace spool::server {

uint64_t Checksum(std::string_view bytes);
void VerifyChecksum(std::string_view bytes, uint64_t checksum);
[[noreturn]] void ThrowDamaged(const char* what);

// The size of each input.
std::string EncodeSizes(std::span<const uint32_t> ends);
std::vector<uint32_t> DecodeSizes(std::string_view bytes);

// Each as a zigzag difference from the one before.
std::string EncodeIds(std::span<const TaskId> ids);
std::vector<TaskId> DecodeIds(std::string_view bytes);

// For each outcome: its state and flags; attempts; payload size; and as zigzag differences,
// its index and finish time from the outcome before, and if it ran its start from its finish.
std::string EncodeOutcomes(std::span<const Outcome> outcomes);
std::vector<Outcome> DecodeOutcomes(std::string_view bytes);

}  // namespace spool::server

#endif  // SPOOL_SERVER_JOURNAL_CODEC_H_
