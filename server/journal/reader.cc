#include "server/journal/reader.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "server/journal/codec.h"

namespace spool::server {

namespace {

// `rows` selects * from batches.
BatchHeader HeaderOf(const Rows& rows) {
  BatchHeader batch;
  TaskOptions& options = batch.options;
  rows.Into(batch.first_id, batch.count, batch.pool, batch.type, batch.submitted, batch.request_id,
            batch.request_index, batch.digest, options.due, options.start_by, options.timeout,
            options.backoff, options.retries, options.priority, options.has_keys,
            options.has_dependencies, options.after_any_outcome, options.append_results,
            options.no_result);
  return batch;
}

// `rows` selects id, plugin_version and records from outcomes.
BlockRow BlockOf(const Rows& rows) {
  return {rows.Get<TaskId>(0),
          {.outcomes = DecodeOutcomes(rows.Get<std::string_view>(2)),
           .plugin_version = rows.Get<std::string>(1)}};
}

// `rows` selects the batch's sizes from inputs or keys, and has not begun.
std::vector<uint32_t> EndsOf(Rows& rows, const BatchHeader& batch) {
  if (!rows.Next()) ThrowDamaged("a batch's inputs are missing");
  std::vector<uint32_t> ends = DecodeSizes(rows.Get<std::string_view>(0));
  if (ends.empty() || ends.size() < batch.count) ThrowDamaged("a batch has too few inputs");
  return ends;
}

// Likewise, with checksum and data after the sizes.
Inputs StringsOf(Rows rows, const BatchHeader& batch) {
  std::vector<uint32_t> ends = EndsOf(rows, batch);
  auto data = rows.Get<std::string>(2);
  VerifyChecksum(data, rows.Get<uint64_t>(1));
  if (data.size() != ends.back()) ThrowDamaged("a batch's inputs do not match their sizes");
  return {std::move(data), std::move(ends)};
}

PoolSettings SettingsOf(Database& database, const std::string& pool) {
  PoolSettings settings;
  Rows rows = database.Query("SELECT name, value FROM pool_settings WHERE pool = ?", pool);
  while (rows.Next()) {
    ForEachSetting([&]<typename T>(const char* name, T PoolSettings::* member) {
      if (rows.Get<std::string_view>(0) == name) settings.*member = rows.Get<T>(1);
    });
  }
  return settings;
}

}  // namespace

Store::Contents Reader::Load() {
  Store::Contents contents;
  contents.id_limit = database_.Number("SELECT value FROM id_limit");
  for (Rows rows = database_.Query("SELECT * FROM pools"); rows.Next();) {
    PoolRecord& pool = contents.pools.emplace_back();
    rows.Into(pool.name, pool.state, pool.paused);
    pool.settings = SettingsOf(database_, pool.name);
  }
  for (Rows rows = database_.Query("SELECT * FROM schedules"); rows.Next();) {
    ScheduleInfo& schedule = contents.schedules.emplace_back();
    ScheduleSettings& settings = schedule.settings;
    rows.Into(schedule.name, settings.pool, settings.type, settings.input, settings.repeat,
              settings.period, settings.initial_delay, settings.cron, settings.time_zone,
              settings.attempts.timeout, settings.attempts.retries, settings.attempts.backoff,
              settings.priority, settings.key, settings.no_result, schedule.next_run, schedule.runs,
              schedule.missed, schedule.last_task_id, schedule.last_state, schedule.declared);
  }
  return contents;
}

TaskCounts Reader::ReadCounts(const std::string& pool) {
  const auto count = [&](auto state) {
    return database_.Number("SELECT tasks FROM counts WHERE pool = ? AND state = ?", pool, state);
  };
  TaskCounts counts;
  counts.accepted = count(0);
  for (const TaskState state : kFinalStates) counts[state] = count(state);
  return counts;
}

void Reader::ForEachUnfinished(const std::string& pool,
                               const std::function<void(Store::UnfinishedBatch)>& visit) {
  Rows rows = database_.Query(
      "SELECT * FROM batches INDEXED BY batches_by_finish"
      " WHERE pool = ? AND finished IS NULL ORDER BY first_id",
      pool);
  while (rows.Next()) {
    Store::UnfinishedBatch batch{.header = HeaderOf(rows)};
    const BatchHeader& header = batch.header;
    batch.body = {ReadInputs(header), ReadKeys(header), ReadDependencies(header)};
    for (const BlockRow& row : Blocks(header.ids(), header.ids(), StateBits({}))) {
      std::ranges::copy(row.block.outcomes, std::back_inserter(batch.outcomes));
    }
    if (header.options.retries > 0) batch.retried = Attempts(header.ids());
    batch.marks = ReadMarks(header);
    visit(std::move(batch));
  }
}

std::vector<BatchHeader> Reader::FindRequest(const std::string& pool,
                                             const std::string& request_id) {
  std::vector<BatchHeader> batches;
  Rows rows = database_.Query(
      "SELECT * FROM batches INDEXED BY batches_by_request"
      " WHERE pool = ? AND request_id = ? AND request_id != ''",
      pool, request_id);
  while (rows.Next()) batches.push_back(HeaderOf(rows));
  std::ranges::sort(batches, {}, &BatchHeader::request_index);
  return batches;
}

std::optional<BatchHeader> Reader::BatchOf(TaskId id) {
  Rows rows = database_.Query(
      "SELECT * FROM batches WHERE first_id <= ? ORDER BY first_id DESC LIMIT 1", id);
  if (!rows.Next()) return std::nullopt;
  BatchHeader batch = HeaderOf(rows);
  if (!batch.ids().Contains(id)) return std::nullopt;
  return batch;
}

std::vector<TaskId> Reader::ReadDependencies(TaskId id) {
  const std::optional<BatchHeader> batch = BatchOf(id);
  return batch ? ReadDependencies(*batch) : std::vector<TaskId>();
}

std::vector<TaskInfo> Reader::Find(std::span<const TaskId> ids, size_t inline_limit) {
  std::vector<TaskInfo> tasks;
  const TaskQuery query{.limit = ids.size(), .inline_limit = inline_limit};
  for (size_t count = 0; !ids.empty(); ids = ids.subspan(count)) {
    const std::optional<BatchHeader> batch = BatchOf(ids.front());
    count = batch ? std::ranges::lower_bound(ids, batch->ids().end()) - ids.begin() : 1;
    if (batch)
      ListBatch(*batch, {ids[0], ids[count - 1] - ids[0] + 1}, ids.first(count), query, tasks);
  }
  return tasks;
}

std::vector<TaskInfo> Reader::List(const TaskQuery& query) {
  std::vector<TaskInfo> tasks;
  Rows rows = database_.Query(
      "SELECT * FROM batches INDEXED BY batches_by_pool WHERE pool = ?1 AND first_id >="
      " coalesce((SELECT max(first_id) FROM batches WHERE first_id <= ?2), 0) ORDER BY first_id",
      query.pool, query.after);
  while (tasks.size() < query.limit && rows.Next()) {
    const BatchHeader batch = HeaderOf(rows);
    const TaskId first = std::max(batch.first_id, query.after + 1);
    if (first < batch.ids().end())
      ListBatch(batch, {first, batch.ids().end() - first}, {}, query, tasks);
  }
  return tasks;
}

void Reader::ListBatch(const BatchHeader& batch, IdRange ids, std::span<const TaskId> only,
                       const TaskQuery& query, std::vector<TaskInfo>& tasks) {
  // The tasks are chosen before any payload is read, so that only blocks on the page are.
  std::vector<BlockRow> blocks = Blocks(batch.ids(), ids, StateBits(query.state));
  std::vector<uint32_t> chosen;
  for (const BlockRow& row : blocks) {
    for (const Outcome& outcome : row.block.outcomes) {
      const TaskId id = batch.first_id + outcome.index;
      if (!outcome.purged && ids.Contains(id) &&
          (only.empty() || std::ranges::binary_search(only, id)) &&
          query.state.value_or(outcome.state) == outcome.state) {
        chosen.push_back(outcome.index);
      }
    }
  }
  std::ranges::sort(chosen);
  chosen.resize(std::min(chosen.size(), query.limit - tasks.size()));
  tasks.resize(tasks.size() + chosen.size());
  const std::span<TaskInfo> page = std::span(tasks).last(chosen.size());

  for (BlockRow& row : blocks) {
    const auto is_chosen = [&](const Outcome& outcome) {
      return std::ranges::binary_search(chosen, outcome.index);
    };
    if (std::ranges::none_of(row.block.outcomes, is_chosen)) continue;
    const auto describe = [&](const Outcome& outcome, std::string_view payload) {
      if (!is_chosen(outcome)) return;
      page[std::ranges::lower_bound(chosen, outcome.index) - chosen.begin()] =
          Describe(batch, row.block, outcome, payload, query.inline_limit);
    };
    // Results need not be read just to be left out.
    const auto is_left_out = [&](const Outcome& outcome) {
      return !is_chosen(outcome) ||
             (outcome.state == TaskState::kSucceeded && outcome.size > query.inline_limit);
    };
    if (std::ranges::all_of(row.block.outcomes, is_left_out) &&
        database_.Number("SELECT 1 FROM payloads WHERE id = ?", row.id) == 1) {
      for (const Outcome& outcome : row.block.outcomes) describe(outcome, "");
    } else {
      WithPayloads(row).ForEach(describe);
    }
  }
  AddDetails(batch, page, query.inline_limit);
}

void Reader::AddDetails(const BatchHeader& batch, std::span<TaskInfo> tasks, size_t inline_limit) {
  std::vector<uint32_t> ends;
  BatchBody body;  // Each part is read when it is first needed.
  for (TaskInfo& task : tasks) {
    if (task.attempts > (task.started ? 1 : 0)) task.retried = Attempts({task.id, 1});
    if (task.state == TaskState::kSucceeded) continue;
    if (ends.empty()) {
      ends = InputEnds(batch);
      body.keys = ReadKeys(batch);
    }
    const uint32_t index = task.id - batch.first_id;
    task.key = body.KeyOf(index);
    task.input_size = ends[index] - (index == 0 ? 0 : ends[index - 1]);
    if (task.input_size > inline_limit) continue;
    if (body.inputs.size() == 0) body.inputs = ReadInputs(batch);
    task.input = body.inputs[index];
  }
}

std::vector<RetriedAttempt> Reader::Attempts(IdRange tasks) {
  std::vector<RetriedAttempt> attempts;
  Rows rows =
      database_.Query("SELECT * FROM attempts WHERE task >= ? AND task < ? ORDER BY task, number",
                      tasks.first, tasks.end());
  while (rows.Next()) {
    RetriedAttempt& attempt = attempts.emplace_back();
    rows.Into(attempt.task, attempt.number, attempt.state, attempt.error, attempt.started,
              attempt.finished, attempt.retry_at);
  }
  return attempts;
}

Marks Reader::ReadMarks(const BatchHeader& batch) {
  Marks marks;
  Rows rows = database_.Query("SELECT started, stopped FROM marks WHERE batch = ?", batch.first_id);
  const auto add = [&](int column, std::vector<TaskId>& ids) {
    for (const TaskId id : DecodeIds(rows.Get<std::string_view>(column))) {
      if (!batch.ids().Contains(id)) ThrowDamaged("a mark lies outside its batch");
      ids.push_back(id);
    }
  };
  while (rows.Next()) {
    add(0, marks.started);
    add(1, marks.stopped);
  }
  return marks;
}

std::vector<uint32_t> Reader::InputEnds(const BatchHeader& batch) {
  Rows rows = database_.Query("SELECT sizes FROM inputs WHERE id = ?", batch.first_id);
  return EndsOf(rows, batch);
}

Inputs Reader::ReadInputs(const BatchHeader& batch) {
  return StringsOf(
      database_.Query("SELECT sizes, checksum, data FROM inputs WHERE id = ?", batch.first_id),
      batch);
}

Inputs Reader::ReadKeys(const BatchHeader& batch) {
  if (!batch.options.has_keys) return {};
  return StringsOf(
      database_.Query("SELECT sizes, checksum, data FROM keys WHERE id = ?", batch.first_id),
      batch);
}

std::vector<TaskId> Reader::ReadDependencies(const BatchHeader& batch) {
  if (!batch.options.has_dependencies) return {};
  Rows rows = database_.Query("SELECT tasks FROM dependencies WHERE id = ?", batch.first_id);
  if (!rows.Next()) ThrowDamaged("a batch's dependencies are missing");
  return DecodeIds(rows.Get<std::string_view>(0));
}

std::vector<BlockRow> Reader::Blocks(IdRange batch, IdRange tasks, uint64_t states) {
  std::vector<BlockRow> blocks;
  Rows rows = database_.Query(
      "SELECT id, plugin_version, records FROM outcomes"
      " WHERE id >= ? AND id < ? AND last_id >= ? AND states & ?",
      batch.first, std::min(batch.end(), tasks.end()), tasks.first, states);
  while (rows.Next()) {
    blocks.push_back(BlockOf(rows));
    for (const Outcome& outcome : blocks.back().block.outcomes) {
      if (outcome.index >= batch.count) ThrowDamaged("an outcome lies outside its batch");
    }
  }
  return blocks;
}

BlockRow Reader::Block(TaskId id) {
  Rows rows = database_.Query("SELECT id, plugin_version, records FROM outcomes WHERE id = ?", id);
  if (!rows.Next()) ThrowDamaged("a block of outcomes is missing");
  return BlockOf(rows);
}

OutcomeBlock Reader::WithPayloads(BlockRow row) {
  OutcomeBlock block = std::move(row.block);
  Rows rows = database_.Query("SELECT checksum, data FROM payloads WHERE id = ?", row.id);
  if (!rows.Next()) {
    for (Outcome& outcome : block.outcomes) outcome.released = true;
    return block;
  }
  block.payloads = rows.Get<std::string_view>(1);
  VerifyChecksum(block.payloads, rows.Get<uint64_t>(0));
  size_t expected = 0;
  for (const Outcome& outcome : block.outcomes) expected += outcome.stored_size();
  if (block.payloads.size() != expected) ThrowDamaged("a block's results do not match their sizes");
  return block;
}

}  // namespace spool::server
