#include <memory>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/values.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

using client::Admin;
using Text = const std::string&;

template <typename Request>
std::shared_ptr<Request> ForPool(Command& command) {
  const auto request = std::make_shared<Request>();
  command.Argument("NAME", "The pool's name", Name(*request->mutable_name()));
  return request;
}

template <typename Enum>
void AddChoice(Command& command, Text name, Text value, v1::PoolSettings& settings,
               void (v1::PoolSettings::*set)(Enum), Text remark) {
  const auto* type = google::protobuf::GetEnumDescriptor<Enum>();
  command.Option(name, value, Choices(type) + remark, [&settings, set, type](Text text) {
    (settings.*set)(static_cast<Enum>(ParseEnum(type, text)));
  });
}

void SetQueue(v1::PoolSettings& settings, Text text) {
  if (text == "unbounded") return settings.set_unbounded_queue(true);
  try {
    settings.set_queue_capacity(ParseNumber(text));
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument("a number of tasks, or `unbounded`");
  }
}

void AddSettings(Command& command, v1::PoolSettings& s) {
  using Settings = v1::PoolSettings;
  AddChoice(command, "--kind", "KIND", s, &Settings::set_kind, " (default: threads)");
  AddChoice(command, "--preset", "PRESET", s, &Settings::set_preset, "");
  command
      .Option("--core", "N", "Threads kept even when idle (default: one for each CPU)",
              [&s](Text text) { s.set_core_threads(ParseCount(text)); })
      .Option("--max", "N", "Threads beyond the core start when the queue is full",
              [&s](Text text) { s.set_max_threads(ParseCount(text)); })
      .Option("--keep-alive", "DURATION",
              "Idle threads beyond the core leave after this (default: 60s)",
              [&s](Text text) { *s.mutable_keep_alive() = ParseProtoDuration(text); })
      .Flag("--core-timeout,!--no-core-timeout", "Lets idle core threads leave too",
            [&s](bool on) { s.set_core_timeout(on); })
      .Option("--queue", "N|unbounded",
              "Tasks that may be queued; 0 is a hand-off (default: 100000)",
              [&s](Text text) { SetQueue(s, text); });
  AddChoice(command, "--on-full", "POLICY", s, &Settings::set_on_full, " (default: abort)");
  command
      .Option("--grow-after", "DURATION", "A task queued this long starts a thread, up to --max",
              [&s](Text text) { *s.mutable_grow_after() = ParseProtoDuration(text); })
      .Option("--parallelism", "N", "A fork-join pool's workers (default: one for each CPU)",
              [&s](Text text) { s.set_parallelism(ParseCount(text)); })
      .Flag("--async", "A fork-join worker takes its own tasks oldest first",
            [&s](bool on) { s.set_async_mode(on); });
  AddChoice(command, "--storage", "STORAGE", s, &Settings::set_storage, " (default: disk)");
  command
      .Option("--retain", "DURATION", "How long finished tasks are kept (default: 24h)",
              [&s](Text text) { *s.mutable_retention() = ParseProtoDuration(text); })
      .Option("--input-budget", "SIZE", "Input that unfinished tasks may hold (default: 256MiB)",
              [&s](Text text) { s.set_input_budget(ParseSize(text)); })
      .Option("--waiting-capacity", "N", "Delayed tasks that may be held (default: 1000000)",
              [&s](Text text) { s.set_waiting_capacity(ParseNumber(text)); });
}

const Table::Row& Header() {
  static const Table::Row kHeader = {"NAME",      "KIND",   "STORAGE", "STATE",
                                     "THREADS",   "ACTIVE", "QUEUED",  "WAITING",
                                     "SUCCEEDED", "FAILED", "REJECTED"};
  return kHeader;
}

Table::Row ToRow(const v1::Pool& pool) {
  const v1::PoolSettings& settings = pool.settings();
  const v1::PoolStats& stats = pool.stats();
  const bool fork_join = settings.kind() == v1::POOL_KIND_FORK_JOIN;
  const uint32_t most = fork_join ? settings.parallelism()
                                  : std::max(settings.core_threads(), settings.max_threads());
  const std::string capacity =
      settings.unbounded_queue() ? "" : absl::StrCat("/", settings.queue_capacity());
  return {
      pool.name(),
      FormatEnum(v1::PoolKind_descriptor(), settings.kind()),
      FormatEnum(v1::Storage_descriptor(), settings.storage()),
      FormatEnum(v1::PoolState_descriptor(), stats.state()) + (stats.paused() ? ", paused" : ""),
      absl::StrCat(stats.threads(), "/", most),
      absl::StrCat(stats.active()),
      absl::StrCat(stats.queued(), capacity),
      absl::StrCat(stats.waiting()),
      absl::StrCat(stats.succeeded()),
      absl::StrCat(stats.failed()),
      absl::StrCat(stats.rejected())};
}

// After a change: the pool's line of `pool list`.
void ShowBriefly(const Session& session, const v1::Pool& pool) {
  if (session.json) return Show(session, pool);
  Table table;
  table.Add(Header());
  table.Add(ToRow(pool));
  table.Flush();
}

template <typename Request, typename Response>
std::shared_ptr<Request> AddChange(Command& command,
                                   absl::StatusOr<Response> (Admin::*call)(const Request&) const) {
  const auto request = ForPool<Request>(command);
  command.Run([request, call](Session& session) {
    ShowBriefly(session, Must((session.Admin().*call)(*request)).pool());
  });
  return request;
}

void AddCreate(Command command) {
  AddSettings(command, *AddChange(command, &Admin::CreatePool)->mutable_settings());
}

void AddUpdate(Command command) {
  AddSettings(command, *AddChange(command, &Admin::UpdatePool)->mutable_settings());
}

void AddList(Command command) {
  command.Run([](Session& session) {
    ShowPages(
        session, v1::ListPoolsRequest(), &Admin::ListPools,
        [](const auto& page) -> const auto& { return page.pools(); }, Header(), ToRow);
  });
}

void AddGet(Command command) {
  command.Run([request = ForPool<v1::GetPoolRequest>(command)](Session& session) {
    Show(session, Must(session.Admin().GetPool(*request)).pool());
  });
}

void AddStats(Command command) {
  command.Run([request = ForPool<v1::GetStatsRequest>(command)](Session& session) {
    Show(session, Must(session.Admin().GetStats(*request)).stats());
  });
}

void AddDelete(Command command) {
  const auto request = ForPool<v1::DeletePoolRequest>(command);
  command.Flag("--force", "Even if it has not terminated: stops its tasks",
               [request](bool on) { request->set_force(on); });
  command.Run([request](Session& session) { Must(session.Admin().DeletePool(*request)); });
}

void ShutdownNow(Session& session, Text name) {
  v1::ShutdownNowRequest request;
  request.set_name(name);
  const v1::ShutdownNowResponse answer = Must(session.Admin().ShutdownNow(request));
  ShowBriefly(session, answer.pool());
  if (answer.returned_count() == 0) return;
  Tell(absl::StrCat("tasks handed back: ", answer.returned_count(), "; see `spool task list ", name,
                    " --state returned`"));
}

void AddShutdown(Command command) {
  const auto request = ForPool<v1::ShutdownRequest>(command);
  const auto now = std::make_shared<bool>();
  command.Flag("--now", "Also stops running tasks, and hands back those that have not started",
               *now);
  command.Run([request, now](Session& session) {
    if (*now) return ShutdownNow(session, request->name());
    ShowBriefly(session, Must(session.Admin().Shutdown(*request)).pool());
  });
}

void AddAwait(Command command) {
  const auto request = ForPool<v1::AwaitTerminationRequest>(command);
  command.Option("--timeout", "DURATION", "Gives up after this long",
                 [request](Text text) { *request->mutable_timeout() = ParseProtoDuration(text); });
  command.Run([request](Session& session) {
    const v1::AwaitTerminationResponse answer = Must(session.Admin().AwaitTermination(*request));
    if (session.json) Show(session, answer);
    if (answer.terminated()) return;
    throw Failure(Exit::kFailed, "timed out: pool " + request->name() + " has not terminated");
  });
}

}  // namespace

void AddPoolCommands(Command& top) {
  Command pool = top.Add("pool", "Creates, changes, watches and shuts down pools", R"(Examples:
  spool pool create images --core 4 --queue 1000 --on-full block
  spool pool update images --core 8 --max 8
  spool pool shutdown images && spool pool await images && spool pool delete images)");
  AddCreate(pool.Add("create", "Creates a pool", R"(Examples:
  spool pool create images --core 4 --queue 1000 --on-full block
  spool pool create sorters --kind fork-join --parallelism 8
  spool pool create scratch --preset cached --storage memory)"));
  AddUpdate(pool.Add("update", "Changes the given settings of a live pool, all at once",
                     R"(--kind, --preset, --async and --storage are fixed when a pool is created.

Example:
  spool pool update images --core 8 --max 16)"));
  AddList(pool.Add("list", "Lists the pools"));
  AddGet(pool.Add("get", "Shows a pool's settings and statistics"));
  AddStats(pool.Add("stats", "Shows a pool's statistics"));
  AddDelete(pool.Add("delete", "Removes a terminated pool, with its tasks and schedules"));
  AddShutdown(pool.Add("shutdown", "Refuses new tasks and finishes the rest; does not wait"));
  AddAwait(pool.Add("await", "Waits until a pool is shut down and has no task left"));
  Command pause = pool.Add("pause", "Goes on accepting tasks, and starts none");
  AddChange(pause, &Admin::PausePool);
  Command resume = pool.Add("resume", "Starts tasks again");
  AddChange(resume, &Admin::ResumePool);
}

}  // namespace spool::cli
