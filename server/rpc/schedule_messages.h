// Schedules between the engine's terms and the wire's.

#ifndef SPOOL_SERVER_RPC_SCHEDULE_MESSAGES_H_
#define SPOOL_SERVER_RPC_SCHEDULE_MESSAGES_H_

#include "server/engine/schedule_info.h"
#include "spool/v1/schedule.pb.h"

namespace spool::server {

ScheduleSettings FromProto(const v1::ScheduleSettings& settings);
void ToProto(const ScheduleInfo& schedule, v1::Schedule& out);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_SCHEDULE_MESSAGES_H_
