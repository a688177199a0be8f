#include "server/journal/reader.h"

#include <algorithm>
#include <utility>

#include "server/journal/codec.h"

namespace spool::server {

namespace {

// `rows` selects * from batches.
BatchHeader HeaderOf(const Rows& rows) {
  BatchHeader batch;
  rows.Into(batch.first_id, batch.count, batch.pool, batch.type, batch.submitted, batch.due,
            batch.no_result, batch.request_id, batch.request_index, batch.digest);
  return batch;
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
              settings.period, settings.initial_delay, settings.no_result, schedule.next_run,
              schedule.runs, schedule.missed, schedule.last_task_id, schedule.last_state);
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
    batch.inputs = ReadInputs(batch.header, InputEnds(batch.header));
    for (const BlockRow& block : Blocks(batch.header.ids(), batch.header.ids(), StateBits({}))) {
      batch.outcomes.insert(batch.outcomes.end(), block.outcomes.begin(), block.outcomes.end());
    }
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

std::optional<TaskInfo> Reader::Find(TaskId id, size_t inline_limit) {
  Rows rows = database_.Query(
      "SELECT * FROM batches WHERE first_id <= ? ORDER BY first_id DESC LIMIT 1", id);
  if (!rows.Next()) return std::nullopt;
  std::vector<TaskInfo> tasks;
  ListBatch(HeaderOf(rows), {id, 1}, {.limit = 1, .inline_limit = inline_limit}, tasks);
  if (tasks.empty()) return std::nullopt;
  return std::move(tasks.front());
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
      ListBatch(batch, {first, batch.ids().end() - first}, query, tasks);
  }
  return tasks;
}

void Reader::ListBatch(const BatchHeader& batch, IdRange ids, const TaskQuery& query,
                       std::vector<TaskInfo>& tasks) {
  // The tasks are chosen before any payload is read, so that only blocks on the page are.
  std::vector<BlockRow> blocks = Blocks(batch.ids(), ids, StateBits(query.state));
  std::vector<uint32_t> chosen;
  for (const BlockRow& block : blocks) {
    for (const Outcome& outcome : block.outcomes) {
      if (!outcome.purged && ids.Contains(batch.first_id + outcome.index) &&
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
    if (std::ranges::none_of(row.outcomes, is_chosen)) continue;
    const auto describe = [&](const Outcome& outcome, std::string_view payload) {
      if (!is_chosen(outcome)) return;
      page[std::ranges::lower_bound(chosen, outcome.index) - chosen.begin()] =
          Describe(batch, outcome, payload, query.inline_limit);
    };
    // A large result has a block to itself, which need not be read just to leave it out.
    const Outcome& first = row.outcomes.front();
    if (row.outcomes.size() == 1 && first.state == TaskState::kSucceeded &&
        first.size > query.inline_limit &&
        database_.Number("SELECT 1 FROM payloads WHERE id = ?", row.id) == 1) {
      describe(first, "");
    } else {
      WithPayloads(std::move(row)).ForEach(describe);
    }
  }
  AddInputs(batch, page, query.inline_limit);
}

void Reader::AddInputs(const BatchHeader& batch, std::span<TaskInfo> tasks, size_t inline_limit) {
  std::vector<uint32_t> ends;
  std::optional<Inputs> inputs;
  for (TaskInfo& task : tasks) {
    if (task.state == TaskState::kSucceeded) continue;
    if (ends.empty()) ends = InputEnds(batch);
    const uint32_t index = task.id - batch.first_id;
    task.input_size = ends[index] - (index == 0 ? 0 : ends[index - 1]);
    if (task.input_size > inline_limit) continue;
    if (!inputs) inputs = ReadInputs(batch, ends);
    task.input = (*inputs)[index];
  }
}

std::vector<uint32_t> Reader::InputEnds(const BatchHeader& batch) {
  Rows rows = database_.Query("SELECT sizes FROM inputs WHERE id = ?", batch.first_id);
  if (!rows.Next()) ThrowDamaged("a batch's inputs are missing");
  std::vector<uint32_t> ends = DecodeSizes(rows.Get<std::string_view>(0));
  if (ends.empty() || ends.size() < batch.count) ThrowDamaged("a batch has too few inputs");
  return ends;
}

Inputs Reader::ReadInputs(const BatchHeader& batch, std::vector<uint32_t> ends) {
  Rows rows = database_.Query("SELECT checksum, data FROM inputs WHERE id = ?", batch.first_id);
  if (!rows.Next()) ThrowDamaged("a batch's inputs are missing");
  auto data = rows.Get<std::string>(1);
  VerifyChecksum(data, rows.Get<uint64_t>(0));
  if (data.size() != ends.back()) ThrowDamaged("a batch's inputs do not match their sizes");
  return {std::move(data), std::move(ends)};
}

std::vector<BlockRow> Reader::Blocks(IdRange batch, IdRange tasks, uint64_t states) {
  std::vector<BlockRow> blocks;
  Rows rows = database_.Query(
      "SELECT id, records FROM outcomes WHERE id >= ? AND id < ? AND last_id >= ? AND states & ?",
      batch.first, std::min(batch.end(), tasks.end()), tasks.first, states);
  while (rows.Next()) {
    blocks.push_back({rows.Get<TaskId>(0), DecodeOutcomes(rows.Get<std::string_view>(1))});
    for (const Outcome& outcome : blocks.back().outcomes) {
      if (outcome.index >= batch.count) ThrowDamaged("an outcome lies outside its batch");
    }
  }
  return blocks;
}

BlockRow Reader::Block(TaskId id) {
  Rows rows = database_.Query("SELECT records FROM outcomes WHERE id = ?", id);
  if (!rows.Next()) ThrowDamaged("a block of outcomes is missing");
  return {id, DecodeOutcomes(rows.Get<std::string_view>(0))};
}

OutcomeBlock Reader::WithPayloads(BlockRow row) {
  OutcomeBlock block{.outcomes = std::move(row.outcomes)};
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
