#include "server/metrics/exposition.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <limits>
#include <optional>
#include <utility>

namespace spool::server {

namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// One number for each pool that has it.
struct PoolMetric {
  const char* name;
  MetricType type;
  const char* help;
  std::optional<size_t> (*read)(const PoolInfo&);
};

template <auto Member>
std::optional<size_t> Figure(const PoolInfo& pool) {
  return pool.*Member;
}

template <auto Member>
std::optional<size_t> Setting(const PoolInfo& pool) {
  return pool.settings.*Member;
}

std::optional<size_t> Accepted(const PoolInfo& pool) { return pool.counts.accepted; }

constexpr MetricType kGauge = MetricType::Gauge;
constexpr MetricType kCounter = MetricType::Counter;

constexpr auto kPoolMetrics = std::to_array<PoolMetric>({
    {"spool_pool_paused", kGauge, "1 if the pool is paused.", Figure<&PoolInfo::paused>},
    {"spool_pool_threads", kGauge, "Threads that the pool has now.", Figure<&PoolInfo::threads>},
    {"spool_pool_largest_threads", kGauge, "The most threads that the pool has had at once.",
     Figure<&PoolInfo::largest_threads>},
    {"spool_pool_core_threads", kGauge, "Threads that the pool starts before it queues tasks.",
     Setting<&PoolSettings::core_threads>},
    {"spool_pool_max_threads", kGauge, "The most threads that the pool may have.",
     Setting<&PoolSettings::max_threads>},
    {"spool_pool_parallelism", kGauge, "Workers that a fork/join pool keeps busy.",
     Setting<&PoolSettings::parallelism>},
    {"spool_pool_active_tasks", kGauge, "Tasks that are running.", Figure<&PoolInfo::active>},
    {"spool_pool_queued_tasks", kGauge, "Tasks that need only a thread.",
     Figure<&PoolInfo::queued>},
    {"spool_pool_queue_capacity", kGauge, "The most tasks that may be queued.",
     Setting<&PoolSettings::queue_capacity>},
    {"spool_pool_waiting_tasks", kGauge, "Tasks that are not yet due to be queued.",
     Figure<&PoolInfo::waiting>},
    {"spool_pool_waiting_capacity", kGauge, "The most tasks that may be waiting.",
     Setting<&PoolSettings::waiting_capacity>},
    {"spool_pool_input_bytes", kGauge, "Bytes of input that the pool holds.",
     Figure<&PoolInfo::input_bytes>},
    {"spool_pool_input_budget_bytes", kGauge, "The most bytes of input that the pool may hold.",
     Setting<&PoolSettings::input_budget>},
    {"spool_pool_steals_total", kCounter, "Forks that one worker took from another.",
     Figure<&PoolInfo::steals>},
    {"spool_tasks_accepted_total", kCounter, "Tasks that the pool accepted.", Accepted},
    {"spool_tasks_rejected_total", kCounter, "Tasks that the pool refused.",
     Figure<&PoolInfo::rejected>},
});

constexpr std::array kPoolStates = {
    std::pair{PoolState::kRunning, "running"}, std::pair{PoolState::kShutdown, "shutdown"},
    std::pair{PoolState::kStopping, "stopping"}, std::pair{PoolState::kTerminated, "terminated"}};

void AddSample(prometheus::MetricFamily& family, Labels labels, size_t number) {
  prometheus::ClientMetric& sample = family.metric.emplace_back();
  sample.label = std::move(labels);
  (family.type == kCounter ? sample.counter.value : sample.gauge.value) =
      number == kUnbounded ? std::numeric_limits<double>::infinity() : static_cast<double>(number);
}

}  // namespace

std::string RenderMetrics(const std::vector<PoolInfo>& pools) {
  prometheus::MetricFamily build{"spool_build_info", "Always 1; labelled with the version.",
                                 kGauge};
  AddSample(build, {{"version", SPOOL_VERSION}}, 1);
  std::vector families = {std::move(build)};

  for (const PoolMetric& metric : kPoolMetrics) {
    families.push_back({metric.name, metric.help, metric.type});
    for (const PoolInfo& pool : pools) {
      if (const auto number = metric.read(pool)) {
        AddSample(families.back(), {{"pool", pool.name}}, *number);
      }
    }
  }

  prometheus::MetricFamily finished{"spool_tasks_finished_total",
                                    "Tasks that have reached each final state.", kCounter};
  prometheus::MetricFamily states{"spool_pool_state", "1 for the state that the pool is in.",
                                  kGauge};
  for (const PoolInfo& pool : pools) {
    for (const TaskState state : kFinalStates) {
      AddSample(finished, {{"pool", pool.name}, {"state", NameOf(state)}}, pool.counts[state]);
    }
    for (const auto& [state, name] : kPoolStates) {
      AddSample(states, {{"pool", pool.name}, {"state", name}}, pool.state == state ? 1 : 0);
    }
  }
  families.push_back(std::move(finished));
  families.push_back(std::move(states));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace spool::server
