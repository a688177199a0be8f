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
  AddSettings(command, PoolSpellings(),
              *AddChange(command, &Admin::CreatePool)->mutable_settings());
}

void AddUpdate(Command command) {
  const auto request = AddChange(command, &Admin::UpdatePool);
  AddSettings(command, PoolSpellings(), *request->mutable_settings(),
              request->mutable_update_mask());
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
  command.Option("--timeout", "DURATION", "Gives up after this long", [request](Text text) {
    *request->mutable_timeout() = ToProto(ParseDuration(text));
  });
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
  spool pool create mail --rate 10/s --timeout 30s --retries 5
  spool pool create risky --isolation process --memory-limit 512MiB
  spool pool create scratch --preset cached --storage memory)"));
  AddUpdate(pool.Add("update", "Changes the given settings of a live pool, all at once",
                     R"(--kind, --preset, --async, --storage and --isolation are fixed at creation.

Examples:
  spool pool update images --core 8 --max 16
  spool pool update mail --rate none)"));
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
