#ifndef SPOOL_SERVER_PLUGINS_PROCESS_SUPERVISED_PROCESS_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_SUPERVISED_PROCESS_H_

#include <poll.h>
#include <sys/types.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "server/plugins/process/channel.h"
#include "server/plugins/process/supervision.h"
#include "spool/duration.h"

namespace spool::server {

// One thread's spool-supervisor, and the program that it is running, if any.
class SupervisedProcess {
 public:
  // A stop request cannot wake a poll(), so whoever waits looks for one this often.
  static constexpr std::chrono::milliseconds kStopCheckInterval{20};

  SupervisedProcess() = default;
  SupervisedProcess(const SupervisedProcess&) = delete;
  SupervisedProcess& operator=(const SupervisedProcess&) = delete;
  // Kills what is running, and waits for it.
  ~SupervisedProcess() { Dismiss(); }

  // Starts a program, once the last is no longer busy(). `descriptors` become its 1, 2 and so on.
  // If the program itself cannot start, it just ends, and DescribeEnd says why.
  absl::Status Launch(Supervision& supervision, std::string_view directory, std::string_view path,
                      const std::vector<std::string_view>& arguments, std::vector<int> descriptors);

  // Waits for news of the program or for either of `others`, and kills it if that is due.
  void Poll(std::array<pollfd, 2>& others, std::chrono::milliseconds at_most = kStopCheckInterval);

  // Both reach the program's descendants too. The earliest kill stands, unless it is called off.
  void Terminate();
  void KillAfter(Duration grace);
  // False if it is too late for that.
  bool CallOffKill();

  // Whether the program itself has ended, and whether anything of it is left.
  bool ended() const { return end_.has_value() || supervisor_ == 0; }
  bool busy() const { return !ended() || (end_ && end_->descendants_left != 0); }

  // Once it has ended().
  bool Succeeded() const;
  bool CouldNeverStart() const;
  // As in "exited with status 3".
  std::string DescribeEnd() const;

  pid_t supervisor() const { return supervisor_; }

 private:
  // Ends the supervisor, and whatever it ran.
  void Dismiss();

  pid_t supervisor_ = 0;
  Channel channel_;
  std::optional<EndedMessage> end_;
  TimePoint kill_at_ = TimePoint::max();
  bool killed_ = false;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_SUPERVISED_PROCESS_H_
