// The calls of TaskService that take more than one step.

#ifndef SPOOL_SERVER_RPC_TASK_CALLS_H_
#define SPOOL_SERVER_RPC_TASK_CALLS_H_

#include "grpcpp/support/server_callback.h"
#include "server/engine/engine.h"
#include "server/rpc/calls.h"
#include "server/rpc/services.h"
#include "spool/v1/task.pb.h"

namespace spool::server {

// unary_submissions.cc
UnaryReactor* StartSubmit(Engine& engine, CallContext* context, const v1::SubmitRequest& request,
                          v1::SubmitResponse& response);
UnaryReactor* StartRun(Engine& engine, CallContext* context, const v1::RunRequest& request,
                       v1::RunResponse& response);

// task_stream.cc
grpc::ServerBidiReactor<v1::StreamRequest, v1::StreamResponse>* StartStream(Engine& engine,
                                                                            CallContext* context);

// task_watch.cc
grpc::ServerWriteReactor<v1::WatchTasksResponse>* StartWatch(Engine& engine, CallContext* context,
                                                             const v1::WatchTasksRequest& request);

// output_reader.cc
grpc::ServerWriteReactor<v1::ReadOutputResponse>* StartReadOutput(
    Backend& backend, CallContext* context, const v1::ReadOutputRequest& request);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_TASK_CALLS_H_
