#include <memory>
#include <string>
#include <vector>

#include "server/rpc/calls.h"
#include "server/rpc/messages.h"
#include "server/rpc/schedule_messages.h"
#include "server/rpc/services.h"
#include "spool/v1/schedule.grpc.pb.h"

namespace spool::server {

namespace {

template <typename Response>
absl::Status Show(const absl::StatusOr<ScheduleInfo>& schedule, Response* response) {
  if (schedule.ok()) ToProto(*schedule, *response->mutable_schedule());
  return schedule.status();
}

class ScheduleService final : public v1::ScheduleService::CallbackService {
 public:
  explicit ScheduleService(Backend& backend)
      : schedules_(backend.engine.schedules()), changes_(backend.changes) {}

  UnaryReactor* CreateSchedule(CallContext* context, const v1::CreateScheduleRequest* request,
                               v1::CreateScheduleResponse* response) override {
    return AnswerOn(changes_, context, [=, this] {
      return Show(schedules_.Create(request->name(), FromProto(request->settings())), response);
    });
  }

  UnaryReactor* GetSchedule(CallContext* context, const v1::GetScheduleRequest* request,
                            v1::GetScheduleResponse* response) override {
    return AnswerNow(context, [&] { return Show(schedules_.Get(request->name()), response); });
  }

  UnaryReactor* ListSchedules(CallContext* context, const v1::ListSchedulesRequest* request,
                              v1::ListSchedulesResponse* response) override {
    return AnswerNow(context, [&] {
      const size_t size = PageSize(request->page_size());
      const std::vector<std::string> names = schedules_.NamesAfter(request->page_token(), size + 1);
      size_t bytes = 0;
      for (size_t i = 0; i < names.size(); ++i) {
        if (i == size || bytes > kMaxPageBytes - kMaxScheduleInputBytes) {
          response->set_next_page_token(names[i - 1]);
          break;
        }
        const auto schedule = schedules_.Get(names[i]);
        if (!schedule.ok()) continue;  // Deleted just now.
        ToProto(*schedule, *response->add_schedules());
        bytes += response->schedules().rbegin()->ByteSizeLong();
      }
      return absl::OkStatus();
    });
  }

  UnaryReactor* DeleteSchedule(CallContext* context, const v1::DeleteScheduleRequest* request,
                               v1::DeleteScheduleResponse* /*response*/) override {
    return AnswerOn(changes_, context, [=, this] { return schedules_.Delete(request->name()); });
  }

 private:
  Scheduler& schedules_;
  ExecutorService& changes_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeScheduleService(Backend& backend) {
  return std::make_unique<ScheduleService>(backend);
}

}  // namespace spool::server
