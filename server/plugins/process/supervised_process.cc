#include "server/plugins/process/supervised_process.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/plugins/process/process_table.h"
#include "server/plugins/signal_name.h"
#include "server/status_macros.h"

namespace spool::server {
namespace {

constexpr std::chrono::milliseconds kKillAgainInterval(5);

// What a killed supervisor ran is nobody's descendant now, but is mostly still in its session.
void KillSession(pid_t session) {
  const auto killed = [&](const ProcessEntry& process) {
    return process.session == session && !process.zombie && kill(process.pid, SIGKILL) == 0;
  };
  while (std::ranges::count_if(AllProcesses(), killed) > 0) {
    std::this_thread::sleep_for(kKillAgainInterval);
  }
}

std::string ErrorText(uint64_t error) {
  return std::generic_category().message(static_cast<int>(error));
}

}  // namespace

absl::Status SupervisedProcess::Launch(Supervision& supervision, std::string_view directory,
                                       std::string_view path,
                                       const std::vector<std::string_view>& arguments,
                                       std::vector<int> descriptors) {
  std::string words;
  for (const std::string_view word : {directory, path}) words.append(word).push_back('\0');
  for (const std::string_view word : arguments) words.append(word).push_back('\0');
  const LaunchMessage launch{descriptors.size()};
  end_.reset();
  killed_ = false;
  CallOffKill();
  if (supervisor_ != 0 && channel_.Send(ToFrame(launch, words), descriptors)) {
    return absl::OkStatus();
  }
  Dismiss();
  SPOOL_ASSIGN_OR_RETURN(supervisor_, supervision.StartSupervisor(channel_));
  if (!channel_.Send(ToFrame(launch, words), std::move(descriptors))) Dismiss();
  return absl::OkStatus();
}

void SupervisedProcess::Poll(std::array<pollfd, 2>& others, std::chrono::milliseconds at_most) {
  if (!killed_ && std::chrono::steady_clock::now() >= kill_at_) {
    channel_.Send(ToFrame(SignalMessage{SIGKILL}));
    killed_ = true;
  }
  pollfd all[] = {others[0], others[1], {.fd = channel_.fd(), .events = POLLIN}};
  poll(all, std::size(all), static_cast<int>(at_most.count()));
  others = {all[0], all[1]};
  if (all[2].revents == 0) return;
  channel_.Fill();
  while (const std::optional<Frame> frame = channel_.Next()) end_ = frame->As<EndedMessage>();
  if (channel_.state() != Channel::State::kOpen) Dismiss();
}

void SupervisedProcess::Terminate() { channel_.Send(ToFrame(SignalMessage{SIGTERM})); }

void SupervisedProcess::KillAfter(Duration grace) {
  kill_at_ = std::min(kill_at_, Deadline(grace));
}

bool SupervisedProcess::CallOffKill() {
  kill_at_ = TimePoint::max();
  return !killed_;
}

bool SupervisedProcess::Succeeded() const {
  return end_ && end_->wait_status == 0 && end_->start_errno == 0;
}

bool SupervisedProcess::CouldNeverStart() const {
  constexpr uint64_t kLasting[] = {E2BIG, EACCES, ELOOP, ENOENT, ENOEXEC, ENOTDIR};
  return end_ && std::ranges::count(kLasting, end_->start_errno) > 0;
}

std::string SupervisedProcess::DescribeEnd() const {
  if (!end_) return "was killed because its spool-supervisor died";
  if (end_->directory_errno != 0) {
    return "could not enter its working directory: " + ErrorText(end_->directory_errno);
  }
  if (end_->start_errno != 0) {
    return absl::StrCat("could not start: ", ErrorText(end_->start_errno),
                        end_->start_errno == ENOEXEC ? "; a script needs a #! line" : "");
  }
  const int status = static_cast<int>(end_->wait_status);
  if (WIFSIGNALED(status)) return "was killed by " + SignalName(WTERMSIG(status));
  return absl::StrCat("exited with status ", WEXITSTATUS(status));
}

void SupervisedProcess::Dismiss() {
  if (supervisor_ == 0) return;
  shutdown(channel_.fd(), SHUT_RDWR);  // Unlike a close, whoever else has inherited it.
  channel_ = Channel();
  // Until it is reaped, its number cannot pass to another session.
  siginfo_t death{};
  TEMP_FAILURE_RETRY(waitid(P_PID, supervisor_, &death, WEXITED | WNOWAIT));
  if (death.si_code == CLD_KILLED || death.si_code == CLD_DUMPED) KillSession(supervisor_);
  waitpid(std::exchange(supervisor_, 0), nullptr, WNOHANG);
  if (end_) end_->descendants_left = 0;
}

}  // namespace spool::server
