#include "client/cli/map.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/failure.h"
#include "client/cli/interrupt.h"
#include "client/cli/items.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

// How far submitting may run ahead of printing.
constexpr uint64_t kWindowItems = 65536;
constexpr size_t kWindowBytes = size_t{64} << 20;
constexpr size_t kResultBudget = size_t{128} << 20;
// The most that passes from one thread to the other at a time.
constexpr size_t kBlockItems = 4096;
constexpr size_t kBlockBytes = size_t{1} << 20;

// Consecutive items that have been submitted.
struct Block {
  std::shared_ptr<const std::string> storage;
  std::vector<MapItem> items;
  size_t input_bytes = 0;
};

// The item takes the place of each {}, or else becomes the last argument.
absl::StatusOr<std::string> FillIn(const std::string& command, std::string_view item) {
  if (item.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError(
        "an argument cannot hold a NUL; use -0 if NULs end the items");
  }
  if (command.find("{}") == std::string::npos) return (command + '\0').append(item);
  return absl::StrReplaceAll(command, {{"{}", {item.data(), item.size()}}});
}

// Reads stdin and submits its items on a thread of its own, so that a slow line holds back no
// result and a slow result no line.
class Feeder {
 public:
  Feeder(client::Client& client, const MapArguments& arguments)
      : client_(client),
        arguments_(arguments),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  // The next block, or an empty one if none came for a while. Nothing once all have been taken.
  std::optional<Block> Take() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, ProgressBar::kInterval, [&] { return !blocks_.empty() || ended_; });
    if (blocks_.empty()) {
      if (error_) std::rethrow_exception(error_);
      return ended_ ? std::nullopt : std::optional(Block());
    }
    Block block = std::move(blocks_.front());
    blocks_.pop_front();
    queued_items_ -= block.items.size();
    queued_bytes_ -= block.input_bytes;
    changed_.notify_all();
    return block;
  }

  uint64_t fed() const { return fed_; }
  bool ended() const { return ended_; }

 private:
  void Run(const std::stop_token& stop) {
    std::exception_ptr error;
    try {
      ItemReader reader(arguments_.nul_separated);
      while (const std::optional<Items> items = reader.Next(stop)) Feed(*items, stop);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    error_ = error;
    ended_ = true;
    changed_.notify_all();
  }

  void Feed(const Items& items, const std::stop_token& stop) {
    for (auto next = items.views.begin(); next != items.views.end() && !stop.stop_requested();) {
      Block block{.storage = items.storage};
      block.items.reserve(std::min<size_t>(items.views.end() - next, kBlockItems));
      while (next != items.views.end() && block.items.size() < kBlockItems &&
             block.input_bytes < kBlockBytes) {
        MapItem& item = block.items.emplace_back(MapItem{.text = *next++});
        block.input_bytes += Submit(item, fed_ + block.items.size());
      }
      std::unique_lock lock(mutex_);
      fed_ += block.items.size();
      queued_items_ += block.items.size();
      queued_bytes_ += block.input_bytes;
      blocks_.push_back(std::move(block));
      changed_.notify_all();
      changed_.wait(lock, stop,
                    [&] { return queued_items_ < kWindowItems && queued_bytes_ < kWindowBytes; });
    }
  }

  // Gives the size of the input.
  size_t Submit(MapItem& item, uint64_t number) {
    std::string_view input = item.text;
    absl::StatusOr<std::string> contents = std::string();
    if (arguments_.files || !arguments_.command.empty()) {
      if (arguments_.files && item.text.empty()) return 0;
      contents =
          arguments_.files ? ReadInputFile(item.text) : FillIn(arguments_.command, item.text);
      if (!contents.ok()) {
        item.status = contents.status();
        return 0;
      }
      input = *contents;
    }
    const TaskArguments& task = arguments_.task;
    if (!task.options.request_id.empty()) {
      options_.request_id = absl::StrCat(task.options.request_id, "/", number);
    }
    item.future = client_.Submit(task.pool, task.type, input, options_, task.key);
    return input.size();
  }

  client::Client& client_;
  const MapArguments& arguments_;
  client::TaskOptions options_ = arguments_.task.options;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Block> blocks_;
  uint64_t queued_items_ = 0;
  size_t queued_bytes_ = 0;
  std::exception_ptr error_;
  // Written under the lock.
  std::atomic<uint64_t> fed_ = 0;
  std::atomic<bool> ended_ = false;

  std::jthread thread_;
};

// Prints every item that `feeder` gives, until the end or an interruption.
void Drain(Feeder& feeder, MapOutput& output, ProgressBar& progress,
           const std::optional<CancelOnInterrupt>& interrupt) {
  const auto show = [&] {
    output.Flush();
    progress.Update({.done = output.done(),
                     .failed = output.failed(),
                     .total = feeder.fed(),
                     .total_known = feeder.ended()});
  };
  while (std::optional<Block> block = feeder.Take()) {
    for (MapItem& item : block->items) {
      if (item.future && !item.future->Ready()) {
        do {
          show();
        } while (!item.future->WaitFor(ProgressBar::kInterval));
      }
      if (interrupt && interrupt->interrupted()) return output.Flush();
      output.Add(item);
    }
    show();
  }
}

void Map(Session& session, const MapArguments& arguments) {
  if (session.json && !arguments.out_dir.empty()) {
    throw Failure(Exit::kUsage,
                  "results go either into --json or into --out-dir; give one of them");
  }
  if (!arguments.command.empty() && (arguments.task.type != "command" || arguments.files)) {
    throw Failure(Exit::kUsage,
                  "map takes its inputs from stdin; only the `command` task takes a program after "
                  "`--`, and then without --files");
  }
  session.connect.result_budget = kResultBudget;
  // Detached tasks are meant to outlast this process, so a signal simply ends it.
  std::optional<CancelOnInterrupt> interrupt;
  if (!arguments.task.options.detach) interrupt.emplace(session);
  // A wrong name or address should be told before any input has come.
  v1::GetStatsRequest request;
  request.set_name(arguments.task.pool);
  Must(session.Admin().GetStats(request));

  ProgressBar progress;
  MapOutput output(arguments, session.json, progress);
  Feeder feeder(session.Client(), arguments);
  try {
    Drain(feeder, output, progress, interrupt);
  } catch (const std::exception&) {
    progress.Erase();
    if (!interrupt || !interrupt->interrupted()) CancelOutstanding(session.Client());
    throw;
  }
  if (output.failed() > 0) {
    throw Failure(Exit::kFailed,
                  absl::StrCat(output.failed(), " of ", output.done(), " items failed"));
  }
}

}  // namespace

void AddMapCommand(Command& top) {
  Command command = top.Add(
      "map", "Runs one task for each line of stdin, and prints the results in order",
      R"(Output line n always belongs to input line n. An item that fails prints an empty line, is named
on stderr and makes the exit status 1; the rest go on. It waits for room when the pool is full.
Ctrl-C cancels what is outstanding, unless it is detached. With --request-id R, line n has R/n.

Examples:
  find /usr/include -type f | spool map default sha256 --files --with-input
  find . -name '*.log' -print0 | spool map default gzip -0 --files --out-dir packed
  find /photos -name '*.png' | spool map default command -- optipng -quiet {}
  spool map default sleep --detach < durations > ids)");
  const auto arguments = std::make_shared<MapArguments>();
  arguments->task.options.wait_for_room = true;
  arguments->task.AddTo(command);
  command.OptionalArgument(
      "PROGRAM", "For `command`, after --: a program and its arguments, with {} for the item",
      [arguments](const std::string& text) { arguments->command = text; });
  command.Flag("--files", "Each item names a file, whose contents are the input", arguments->files)
      .Flag("-0,--null", "Items end with NUL, and are taken exactly", arguments->nul_separated)
      .Flag("--with-input", "Prints the item and a tab before its result", arguments->with_input)
      .Option("--out-dir", "DIR", "Writes result n to DIR/n, and prints that path",
              [arguments](const std::string& text) { arguments->out_dir = text; })
      .Flag("--detach", "Prints each id as it is acknowledged, and waits for no result",
            arguments->task.options.detach)
      .Exclusive("--out-dir", "--detach")
      .Exclusive("--out-dir", "--no-result");
  command.Run([arguments](Session& session) { Map(session, *arguments); });
}

}  // namespace spool::cli
