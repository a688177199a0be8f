#ifndef SPOOL_CLIENT_CPP_TASK_OPTIONS_H_
#define SPOOL_CLIENT_CPP_TASK_OPTIONS_H_

#include <string_view>

#include "spool/client.h"
#include "spool/v1/task.pb.h"

namespace spool::client::internal {

// Why a task cannot be sent, or null. It covers what the wire cannot express, and what would make
// the daemon refuse the task's neighbours in the batch or the stream as well.
const char* FindMistake(const TaskOptions& options, std::string_view key);

void Fill(v1::SubmitRequest& submit, const TaskOptions& options);

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_TASK_OPTIONS_H_
