#include "tests/bench/daemon/controls.h"

#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

#include "spool/admin.h"
#include "spool/client.h"
#include "tests/bench/daemon/queue.h"

namespace spool::bench {
namespace {

using Clock = std::chrono::system_clock;
using std::chrono::microseconds;

constexpr char kPool[] = "bench";

class Trial {
 public:
  Trial(const std::string& socket, bool synced, uint64_t count)
      : client_(client::Client::Connect({.address = "unix:" + socket}).value()), count_(count) {
    v1::CreatePoolRequest create;
    create.set_name(kPool);
    create.mutable_settings()->set_queue_capacity(count);
    create.mutable_settings()->set_waiting_capacity(count);
    if (!synced) create.mutable_settings()->set_storage(v1::STORAGE_MEMORY);
    (void)client_.admin().CreatePool(create).value();
    v1::PausePoolRequest pause;
    pause.set_name(kPool);
    (void)client_.admin().PausePool(pause).value();
    futures_.reserve(count);
  }

  // Returns once every task has its id.
  void Submit(const std::string& shape) {
    if (shape == "delayed") {
      // Far enough ahead that all of them are in by then.
      const microseconds lead(200'000 + 3 * count_);
      options_.at = std::chrono::floor<microseconds>(Clock::now()) + lead;
    }
    const bool distinct_keys = shape == "distinct-keys";
    const bool chain = shape == "chain";
    std::string key = shape == "one-key" ? "key" : "";
    for (uint64_t i = 0; i < count_; ++i) {
      if (distinct_keys) key = std::to_string(i);
      if (chain && i > 0) options_.after = {futures_.back().Id().value()};
      futures_.push_back(client_.Submit(kPool, "echo", payloads_.Next(), options_, key));
    }
    if (shape == "fan-in") {
      client::TaskOptions join{.append_results = true};
      for (client::TaskFuture& future : futures_) join.after.push_back(future.Id().value());
      join_ = client_.Submit(kPool, "echo", "", join);
    }
    (void)(join_ ? *join_ : futures_.back()).Id().value();
  }

  void Resume() {
    v1::ResumePoolRequest resume;
    resume.set_name(kPool);
    (void)client_.admin().ResumePool(resume).value();
  }

  void SleepUntilDue() const {
    if (!options_.at) return;
    if (Clock::now() > *options_.at)
      throw std::runtime_error("tasks fell due while others came in");
    std::this_thread::sleep_until(*options_.at);
  }

  void CheckResults() {
    std::string joined;
    for (client::TaskFuture& future : futures_) {
      const std::string_view result = future.Get().value();
      payloads_.Check(result);
      if (join_) joined += result;
    }
    if (join_ && join_->Get().value() != joined) throw std::runtime_error("the join is wrong");
  }

 private:
  client::Client client_;
  const uint64_t count_;
  client::TaskOptions options_;
  Payloads payloads_;
  std::vector<client::TaskFuture> futures_;
  std::optional<client::TaskFuture> join_;
};

}  // namespace

double CostOfControl(const std::string& socket, bool synced, const std::string& shape,
                     uint64_t count) {
  Trial trial(socket, synced, count);
  const Clock::time_point start = Clock::now();
  trial.Submit(shape);
  trial.Resume();
  const Clock::time_point submitted = Clock::now();
  trial.SleepUntilDue();
  const Clock::time_point due = Clock::now();
  trial.CheckResults();
  const std::chrono::duration<double, std::micro> spent = submitted - start + (Clock::now() - due);
  return spent.count() / static_cast<double>(count);
}

}  // namespace spool::bench
