#include "server/journal/writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/journal/codec.h"

namespace spool::server {

namespace {

// How many batches one transaction may purge or erase.
constexpr size_t kBatchesAtOnce = 256;

// Free pages are soon used again, so some stay. The rest go a few at a time.
constexpr int64_t kFreeBytesKept = 16 * kMiB;
constexpr int64_t kBytesShrunkAtOnce = 64 * kMiB;

constexpr size_t kBatchRowBytes = 256;

// `rows` selects first_id and count. They are gathered first, since the caller deletes them.
std::vector<IdRange> RangesOf(Rows rows) {
  std::vector<IdRange> ranges;
  while (rows.Next()) ranges.push_back({rows.Get<TaskId>(0), rows.Get<uint64_t>(1)});
  return ranges;
}

}  // namespace

void Writer::SetIdLimit(TaskId limit) { database_.Run("UPDATE id_limit SET value = ?", limit); }

void Writer::PutPool(const PoolRecord& pool) {
  database_.Run("REPLACE INTO pools VALUES (?, ?, ?)", pool.name, pool.state, pool.paused);
  database_.Run("DELETE FROM pool_settings WHERE pool = ?", pool.name);
  ForEachSetting([&](const char* name, auto member) {
    if (const auto& value = pool.settings.*member) {
      database_.Run("INSERT INTO pool_settings VALUES (?, ?, ?)", pool.name, name, value);
    }
  });
}

void Writer::ErasePool(const std::string& name) {
  database_.Run("DELETE FROM pools WHERE name = ?", name);
  database_.Run("DELETE FROM pool_settings WHERE pool = ?", name);
  database_.Run("DELETE FROM counts WHERE pool = ?", name);
}

void Writer::AddCounts(const std::string& pool, const TaskCounts& counts) {
  const auto add = [&](auto state, uint64_t tasks) {
    if (tasks == 0) return;
    database_.Run(
        "INSERT INTO counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET tasks = tasks + ?3", pool,
        state, tasks);
  };
  add(0, counts.accepted);
  for (const TaskState state : kFinalStates) add(state, counts[state]);
}

void Writer::PutSchedule(const ScheduleInfo& schedule) {
  const ScheduleSettings& settings = schedule.settings;
  database_.Run(
      "REPLACE INTO schedules"
      " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      schedule.name, settings.pool, settings.type, Blob{settings.input}, settings.repeat,
      settings.period, settings.initial_delay, settings.cron, settings.time_zone,
      settings.attempts.timeout, settings.attempts.retries, settings.attempts.backoff,
      settings.priority, settings.key, settings.no_result, schedule.next_run, schedule.runs,
      schedule.missed, schedule.last_task_id, schedule.last_state, schedule.declared);
}

void Writer::EraseSchedule(const std::string& name) {
  database_.Run("DELETE FROM schedules WHERE name = ?", name);
}

// Tasks are written with REPLACE, since a commit that reported an error may still have happened.
void Writer::AddBatch(const BatchHeader& batch, std::optional<WallTime> finished) {
  const TaskOptions& options = batch.options;
  database_.Run(
      "REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      batch.first_id, batch.count, batch.pool, batch.type, batch.submitted, batch.request_id,
      batch.request_index, batch.digest, options.due, options.start_by, options.timeout,
      options.backoff, options.retries, options.priority, options.has_keys,
      options.has_dependencies, options.after_any_outcome, options.append_results,
      options.no_result, finished);
  bytes_added_ += kBatchRowBytes;
}

void Writer::FinishBatch(TaskId batch, WallTime finished) {
  database_.Run("UPDATE batches SET finished = ? WHERE first_id = ?", finished, batch);
  database_.Run("DELETE FROM marks WHERE batch = ?", batch);
}

void Writer::AddBody(const BatchHeader& batch, const BatchBody& body) {
  const auto add = [&](const char* sql, const Inputs& strings) {
    database_.Run(sql, batch.first_id, Blob{EncodeSizes(strings.ends())}, Checksum(strings.data()),
                  Blob{strings.data()});
    bytes_added_ += strings.data().size() + strings.size();
  };
  add("REPLACE INTO inputs VALUES (?, ?, ?, ?)", body.inputs);
  if (batch.options.has_keys) add("REPLACE INTO keys VALUES (?, ?, ?, ?)", body.keys);
  if (batch.options.has_dependencies) {
    database_.Run("REPLACE INTO dependencies VALUES (?, ?)", batch.first_id,
                  Blob{EncodeIds(body.after)});
    bytes_added_ += body.after.size();
  }
}

void Writer::EraseBody(TaskId batch) {
  database_.Run("DELETE FROM inputs WHERE id = ?", batch);
  database_.Run("DELETE FROM keys WHERE id = ?", batch);
  database_.Run("DELETE FROM dependencies WHERE id = ?", batch);
}

void Writer::AddAttempt(const RetriedAttempt& attempt) {
  database_.Run("REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?)", attempt.task, attempt.number,
                attempt.state, attempt.error, attempt.started, attempt.finished, attempt.retry_at);
  bytes_added_ += sizeof(attempt) + attempt.error.size();
}

void Writer::AddMarks(TaskId batch, const Marks& marks) {
  database_.Run("INSERT INTO marks VALUES (?, ?, ?)", batch, Blob{EncodeIds(marks.started)},
                Blob{EncodeIds(marks.stopped)});
}

void Writer::AddOutcomes(TaskId batch, const OutcomeBlock& block) {
  uint32_t lowest = UINT32_MAX;
  uint32_t highest = 0;
  uint64_t states = 0;
  bool all_released = true;
  for (const Outcome& outcome : block.outcomes) {
    lowest = std::min(lowest, outcome.index);
    highest = std::max(highest, outcome.index);
    states |= StateBits(outcome.state);
    all_released = all_released && outcome.released;
  }
  const std::string records = EncodeOutcomes(block.outcomes);
  database_.Run("REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?, ?)", batch + lowest, batch,
                batch + highest, states, block.plugin_version, Blob{records});
  if (!all_released) {
    database_.Run("REPLACE INTO payloads VALUES (?, ?, ?)", batch + lowest,
                  Checksum(block.payloads), Blob{block.payloads});
  }
  bytes_added_ += records.size() + block.payloads.size();
}

void Writer::Release(IdRange tasks) {
  struct Block {
    TaskId id = 0;
    TaskId batch = 0;
    bool whole = false;  // Nothing in it is to be kept.
  };
  std::vector<Block> blocks;
  const uint64_t succeeded = StateBits(TaskState::kSucceeded);
  for (Rows rows = database_.Query(
           "SELECT id, batch, id >= ?1 AND last_id < ?2 AND states = ?3 FROM outcomes"
           " WHERE id >= coalesce((SELECT max(first_id) FROM batches WHERE first_id <= ?1), 0)"
           " AND id < ?2 AND last_id >= ?1 AND states & ?3",
           tasks.first, tasks.end(), succeeded);
       rows.Next();) {
    Block& block = blocks.emplace_back();
    rows.Into(block.id, block.batch, block.whole);
  }
  for (const Block& block : blocks) {
    if (block.whole) {
      database_.Run("DELETE FROM payloads WHERE id = ?", block.id);
      continue;
    }
    Rewrite(block.batch, reader_.Block(block.id), [&](Outcome& outcome) {
      if (outcome.state == TaskState::kSucceeded && tasks.Contains(block.batch + outcome.index)) {
        outcome.released = true;
      }
    });
  }
}

bool Writer::Purge(const std::string& pool, std::optional<TaskState> state, TaskId& cursor,
                   uint64_t& purged) {
  const std::vector<IdRange> batches =
      RangesOf(database_.Query("SELECT first_id, count FROM batches INDEXED BY batches_by_pool"
                               " WHERE pool = ? AND first_id > ? ORDER BY first_id LIMIT ?",
                               pool, cursor, kBatchesAtOnce));
  for (const IdRange batch : batches) {
    purged += PurgeBatch(batch, state);
    cursor = batch.first;
  }
  return batches.size() == kBatchesAtOnce;
}

uint64_t Writer::PurgeBatch(IdRange batch, std::optional<TaskState> state) {
  const auto doomed = [&](const Outcome& outcome) {
    return !outcome.purged && state.value_or(outcome.state) == outcome.state;
  };
  std::vector<BlockRow> blocks = reader_.Blocks(batch, batch, StateBits({}));
  uint64_t now = 0;
  uint64_t before = 0;
  for (const BlockRow& row : blocks) {
    now += std::ranges::count_if(row.block.outcomes, doomed);
    before += std::ranges::count_if(row.block.outcomes, [](const Outcome& o) { return o.purged; });
  }
  // A replay's request id is all that keeps its original from being replayed again.
  if (now + before == batch.count &&
      database_.Number("SELECT instr(request_id, ?) FROM batches WHERE first_id = ?", kReplayPrefix,
                       batch.first) != 1) {
    EraseBatch(batch);
    return now;
  }
  for (BlockRow& row : blocks) {
    if (std::ranges::none_of(row.block.outcomes, doomed)) continue;
    Rewrite(batch.first, std::move(row), [&](Outcome& outcome) {
      if (doomed(outcome)) outcome.purged = outcome.released = true;
    });
  }
  return now;
}

void Writer::Rewrite(TaskId batch, BlockRow row, const std::function<void(Outcome&)>& edit) {
  const TaskId id = row.id;
  OutcomeBlock edited{.plugin_version = row.block.plugin_version};
  reader_.WithPayloads(std::move(row)).ForEach([&](Outcome outcome, std::string_view payload) {
    edit(outcome);
    edited.outcomes.push_back(outcome);
    if (!outcome.released) edited.payloads += payload;
  });
  database_.Run("DELETE FROM payloads WHERE id = ?", id);
  AddOutcomes(batch, edited);
}

bool Writer::EraseBatches(const std::string& pool, std::optional<WallTime> finished_by) {
  const std::vector<IdRange> batches = RangesOf(
      finished_by
          ? database_.Query(
                "SELECT first_id, count FROM batches WHERE pool = ? AND finished <= ? LIMIT ?",
                pool, finished_by, kBatchesAtOnce)
          : database_.Query("SELECT first_id, count FROM batches WHERE pool = ? LIMIT ?", pool,
                            kBatchesAtOnce));
  for (const IdRange batch : batches) EraseBatch(batch);
  return batches.size() == kBatchesAtOnce;
}

void Writer::EraseBatch(IdRange batch) {
  database_.Run("DELETE FROM batches WHERE first_id = ?", batch.first);
  EraseBody(batch.first);
  database_.Run("DELETE FROM marks WHERE batch = ?", batch.first);
  database_.Run("DELETE FROM attempts WHERE task >= ? AND task < ?", batch.first, batch.end());
  database_.Run("DELETE FROM outcomes WHERE id >= ? AND id < ?", batch.first, batch.end());
  database_.Run("DELETE FROM payloads WHERE id >= ? AND id < ?", batch.first, batch.end());
}

void Writer::Shrink() {
  const int64_t page = database_.Number("PRAGMA page_size");
  const int64_t excess = database_.Number("PRAGMA freelist_count") * page - kFreeBytesKept;
  if (excess < page) return;
  database_.Script(
      absl::StrCat("PRAGMA incremental_vacuum(", std::min(excess, kBytesShrunkAtOnce) / page, ")"));
}

void Writer::EvictTo(size_t bytes) {
  const auto pages = static_cast<int64_t>(bytes) / database_.Number("PRAGMA page_size");
  TaskId cursor = 0;
  while (database_.Number("PRAGMA page_count") - database_.Number("PRAGMA freelist_count") >
         pages) {
    const std::vector<IdRange> oldest = RangesOf(
        database_.Query("SELECT first_id, count FROM batches"
                        " WHERE first_id > ? AND finished NOT NULL ORDER BY first_id LIMIT 1",
                        cursor));
    if (oldest.empty()) return;
    EraseBatch(oldest.front());
    cursor = oldest.front().first;
  }
}

}  // namespace spool::server
