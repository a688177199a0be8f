#include "server/rpc/listeners/listeners.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "server/engine/limits.h"
#include "server/rpc/listeners/token_gate.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

using std::chrono::milliseconds;

// A health check may ask for one of these, or for the whole server.
constexpr std::array kServiceNames = {"spool.v1.PoolService", "spool.v1.TaskService",
                                      "spool.v1.ScheduleService", "spool.v1.PluginService"};

constexpr int kMaxCallsPerConnection = 10'000;
constexpr int kMaxReflectionThreads = 32;  // No other service holds a thread during a call.
constexpr size_t kMinBufferBytes = 64 * kMiB;
constexpr size_t kMaxBufferBytes = 1024 * kMiB;
constexpr milliseconds kMinPingInterval(500);
constexpr milliseconds kHeartbeatInterval(500);
constexpr milliseconds kClosingGrace(250);

// What gRPC and Protobuf call errors are mostly a peer's faults, and may quote its bytes.
void LogForLibrary(const char* library, bool error, const std::string& message) {
  spdlog::log(error ? spdlog::level::warn : spdlog::level::debug, "{}: {}", library,
              absl::CHexEscape(message));
}

void CaptureLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    LogForLibrary("gRPC", entry->severity == GPR_LOG_SEVERITY_ERROR, entry->message);
  });
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel level, const char* /*file*/,
                                     int /*line*/, const std::string& message) {
    LogForLibrary("Protobuf", level >= google::protobuf::LOGLEVEL_ERROR, message);
  });
}

void SetLimits(grpc::ServerBuilder& builder, size_t memory_limit) {
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  // By default gRPC drops a client that pings more than once in five minutes.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             static_cast<int>(kMinPingInterval.count()));
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);

  grpc::ResourceQuota quota("spoold");
  quota.Resize(std::clamp(memory_limit / 4, kMinBufferBytes, kMaxBufferBytes));
  quota.SetMaxThreads(kMaxReflectionThreads);
  builder.SetResourceQuota(quota);
}

// The way in for connections that are to be served under `credentials`.
Acceptor::Handler AddEntrance(grpc::ServerBuilder& builder,
                              std::shared_ptr<grpc::ServerCredentials> credentials) {
  using grpc::experimental::ExternalConnectionAcceptor;
  const std::shared_ptr<ExternalConnectionAcceptor> entrance =
      builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
          std::move(credentials));
  return [entrance](int connection) {
    ExternalConnectionAcceptor::NewConnectionParameters parameters;
    parameters.fd = connection;
    entrance->HandleNewConnection(&parameters);
  };
}

// Each of gRPC 1.51's callback threads sleeps for 100 ms whenever it has had no event for a second,
// and when all do, calls wait. A call from within the process keeps one of them awake.
void KeepCallbackThreadsAwake(const std::stop_token& stop,
                              const std::shared_ptr<grpc::Channel>& channel) {
  const auto health = grpc::health::v1::Health::NewStub(channel);
  std::mutex mutex;
  std::condition_variable_any timer;
  std::unique_lock lock(mutex);
  while (!timer.wait_for(lock, stop, kHeartbeatInterval, [&] { return stop.stop_requested(); })) {
    grpc::ClientContext context;
    grpc::health::v1::HealthCheckResponse response;
    health->Check(&context, {}, &response);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listeners>> Listeners::Start(ListenerOptions options) {
  CaptureLibraryLogs();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  SetLimits(builder, options.memory_limit);
  for (grpc::Service* service : options.services) builder.RegisterService(service);
  const auto open_entrance = AddEntrance(builder, grpc::InsecureServerCredentials());
  const auto gated_entrance = options.tcp ? AddEntrance(builder, TokenGate(*options.tcp)) : nullptr;
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) return absl::InternalError("gRPC did not start: its warning gives the reason");

  std::unique_ptr<Listeners> listeners(new Listeners(options.socket, std::move(server)));
  if (options.tcp) {
    for (UniqueFd& socket : options.tcp->port.sockets) {
      listeners->acceptors_.emplace_back(std::move(socket), gated_entrance);
    }
    spdlog::info("listening on {} ({})", options.tcp->port.address.ToString(),
                 options.tcp->tls ? "TLS" : "plaintext");
  }
  SPOOL_ASSIGN_OR_RETURN(UniqueFd socket, ListenOnUnixSocket(options.socket));
  listeners->acceptors_.emplace_back(std::move(socket), open_entrance);
  spdlog::info("listening on unix:{}", options.socket.string());
  return listeners;
}

Listeners::Listeners(std::filesystem::path socket, std::unique_ptr<grpc::Server> server)
    : socket_(std::move(socket)),
      server_(std::move(server)),
      heartbeat_(KeepCallbackThreadsAwake, server_->InProcessChannel({})) {
  for (const char* name : kServiceNames) {
    server_->GetHealthCheckService()->SetServingStatus(name, true);
  }
}

Listeners::~Listeners() {
  unlink(socket_.c_str());
  acceptors_.clear();
  heartbeat_ = {};
  server_->Shutdown(std::chrono::system_clock::now() + kClosingGrace);
}

void Listeners::FailHealthChecks() { server_->GetHealthCheckService()->Shutdown(); }

}  // namespace spool::server
