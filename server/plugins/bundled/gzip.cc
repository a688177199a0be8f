// The gzip and gunzip tasks.

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "spool/plugin.h"

namespace {

// The largest window, framed as gzip rather than as zlib.
constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kDefaultMemoryLevel = 8;
constexpr std::string_view kMagic = "\x1f\x8b";
constexpr size_t kStepBytes = 32 << 10;

using StreamCloser = std::unique_ptr<z_stream, int (*)(z_stream*)>;

// Moves a bounded amount through `codec`, from the front of `input` to the task's result, so that
// neither a stop request nor the result limit goes unnoticed for long. Returns zlib's status.
int Step(spool::TaskContext& task, z_stream& stream, int (*codec)(z_stream*, int), int last_flush,
         std::string_view& input) {
  task.ThrowIfStopRequested();
  const size_t offered = std::min(input.size(), kStepBytes);
  std::array<char, kStepBytes> buffer;
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = offered;
  stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
  stream.avail_out = buffer.size();
  const int status = codec(&stream, offered == input.size() ? last_flush : Z_NO_FLUSH);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  input.remove_prefix(offered - stream.avail_in);
  task.AppendResult({buffer.data(), buffer.size() - stream.avail_out});
  return status;
}

void Gzip(spool::TaskContext& task, std::string_view input) {
  z_stream stream = {};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, kDefaultMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const StreamCloser closer(&stream, deflateEnd);
  while (Step(task, stream, deflate, Z_FINISH, input) != Z_STREAM_END) {
  }
}

void Gunzip(spool::TaskContext& task, std::string_view input) {
  if (!input.starts_with(kMagic)) throw spool::PermanentError("the input is not in gzip format");
  z_stream stream = {};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  const StreamCloser closer(&stream, inflateEnd);

  std::string_view rest = input;
  const auto error = [&](const std::string& what) {
    return spool::PermanentError("the gzip data is " + what + ", at byte " +
                                 std::to_string(input.size() - rest.size()));
  };
  while (rest.starts_with(kMagic)) {
    int status = inflateReset(&stream);
    while (status == Z_OK) status = Step(task, stream, inflate, Z_NO_FLUSH, rest);
    if (status == Z_BUF_ERROR) throw error("truncated");
    if (status != Z_STREAM_END) {
      throw error(std::string("corrupt: ") + (stream.msg != nullptr ? stream.msg : zError(status)));
    }
  }
  // Like gzip(1), allow the zeros with which tapes and archivers fill a block.
  if (rest.find_first_not_of('\0') != std::string_view::npos) throw error("followed by garbage");
}

}  // namespace

SPOOL_PLUGIN("spool-gzip", SPOOL_BUNDLED_VERSION, plugin) {
  plugin.Add("gzip", "Compresses its input in the format of gzip(1).", Gzip);
  plugin.Add("gunzip", "Decompresses gzip data, of one member or several.", Gunzip);
}
