// A job queue on Redis lists, as an expert would write it: variadic pushes, bulk pops, everything
// pipelined, and commands encoded without hiredis's printf.

#include <hiredis/hiredis.h>

#include <algorithm>
#include <initializer_list>
#include <span>
#include <thread>
#include <vector>

#include "tests/bench/daemon/queue.h"

namespace spool::bench {
namespace {

constexpr size_t kBatch = 4096;
constexpr char kBatchText[] = "4096";

using Reply =
    std::unique_ptr<redisReply, decltype([](redisReply* reply) { freeReplyObject(reply); })>;

std::string_view Text(const redisReply* reply) { return {reply->str, reply->len}; }

// The values in an answer to BLMPOP.
std::span<redisReply*> Popped(const Reply& reply) {
  return {reply->element[1]->element, reply->element[1]->elements};
}

class Connection {
 public:
  explicit Connection(const std::string& socket) : context_(redisConnectUnix(socket.c_str())) {
    if (context_->err != 0) throw std::runtime_error(context_->errstr);
    context_->reader->maxbuf = 0;
  }
  ~Connection() { redisFree(context_); }

  // Queues a command, which `more` calls of `Argument` complete.
  void Command(std::initializer_list<std::string_view> words, size_t more = 0) {
    Head('*', words.size() + more);
    for (const std::string_view word : words) Argument(word);
  }

  void Argument(std::string_view word) {
    Head('$', word.size());
    queued_.append(word).append("\r\n");
  }

  // Sends what is queued, and gives the next reply.
  Reply Read() {
    if (!queued_.empty()) redisAppendFormattedCommand(context_, queued_.data(), queued_.size());
    queued_.clear();
    void* raw = nullptr;
    if (redisGetReply(context_, &raw) != REDIS_OK) throw std::runtime_error(context_->errstr);
    Reply reply(static_cast<redisReply*>(raw));
    if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error(reply->str);
    return reply;
  }

  // Gives the reply after `skipped` others.
  Reply ReadAfter(size_t skipped) {
    for (; skipped > 0; --skipped) Read();
    return Read();
  }

 private:
  void Head(char kind, size_t number) {
    queued_.append(1, kind).append(std::to_string(number)).append("\r\n");
  }

  redisContext* context_;
  std::string queued_;
};

// Both workers stop at an empty task.
void WorkLossily(Connection& redis) {
  for (size_t pushes = 0;; pushes = 1) {
    redis.Command({"BLMPOP", "0", "1", "tasks", "LEFT", "COUNT", kBatchText});
    const Reply reply = redis.ReadAfter(pushes);
    if (Popped(reply).back()->len == 0) return;
    redis.Command({"RPUSH", "results"}, Popped(reply).size());
    for (const redisReply* task : Popped(reply)) redis.Argument(Text(task));
  }
}

// One round trip stores the last results, acknowledges their tasks, and takes the next ones.
void WorkSafely(Connection& redis, bool batched) {
  std::vector<Reply> tasks;
  for (size_t wanted = 1;;) {
    redis.Command({"BLMOVE", "tasks", "taken", "LEFT", "RIGHT", "0"});
    for (size_t i = 1; i < wanted; ++i) redis.Command({"LMOVE", "tasks", "taken", "LEFT", "RIGHT"});
    if (batched) redis.Command({"LLEN", "tasks"});
    Reply first = redis.ReadAfter(tasks.empty() ? 0 : 2);
    tasks.clear();
    tasks.push_back(std::move(first));
    while (tasks.size() < wanted) tasks.push_back(redis.Read());
    if (batched) wanted = std::clamp<size_t>(redis.Read()->integer, 1, kBatch);
    if (tasks.back()->len == 0) return;
    redis.Command({"RPUSH", "results"}, tasks.size());
    for (const Reply& task : tasks) redis.Argument(Text(task.get()));
    redis.Command({"DEL", "taken"});
  }
}

class RedisQueue : public Queue {
 public:
  RedisQueue(const std::string& socket, bool safe)
      : client_(socket), for_worker_(socket), safe_(safe) {}

  ~RedisQueue() override {
    if (!worker_.joinable()) return;
    client_.Command({"RPUSH", "tasks", ""});
    client_.Read();
  }

  void Stream(uint64_t count) override {
    StartWorker(/*batched=*/true);
    for (const uint64_t goal = payloads.checked() + count; payloads.checked() < goal;) {
      size_t pushes = 0;
      for (; payloads.sent() - payloads.checked() + kBatch <= kWindow; ++pushes) Push(kBatch);
      Collect(pushes);
    }
  }

  void Drain() override {
    while (payloads.checked() < payloads.sent()) Collect(0);
  }

  void RoundTrip() override {
    StartWorker(/*batched=*/false);
    Push(1);
    Collect(1);
  }

  void Fill(uint64_t count) override {
    while (payloads.sent() < count) {
      Push(std::min(kBatch, count - payloads.sent()));
      client_.Read();
    }
  }

 private:
  void StartWorker(bool batched) {
    if (worker_.joinable()) return;
    worker_ = std::jthread(
        [this, batched] { safe_ ? WorkSafely(for_worker_, batched) : WorkLossily(for_worker_); });
  }

  void Push(size_t count) {
    client_.Command({"RPUSH", "tasks"}, count);
    for (size_t i = 0; i < count; ++i) client_.Argument(payloads.Next());
  }

  void Collect(size_t pushes) {
    client_.Command({"BLMPOP", "0", "1", "results", "LEFT", "COUNT", kBatchText});
    const Reply reply = client_.ReadAfter(pushes);
    for (const redisReply* result : Popped(reply)) payloads.Check(Text(result));
  }

  Connection client_;
  Connection for_worker_;
  const bool safe_;
  std::jthread worker_;
};

}  // namespace

std::unique_ptr<Queue> ConnectToRedis(const std::string& socket, bool safe) {
  return std::make_unique<RedisQueue>(socket, safe);
}

}  // namespace spool::bench
