// warpwatch-server: serves the gRPC API and the web pages, and runs the farm's background work.
#include <absl/synchronization/mutex.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "lib/suite/limits.h"
#include "server/api/dispatcher.h"
#include "server/api/periodic.h"
#include "server/api/services.h"
#include "server/daemon/init.h"
#include "server/daemon/settings.h"
#include "server/explain/advance.h"
#include "server/history/expiry.h"
#include "server/history/judgement.h"
#include "server/history/nights.h"
#include "server/history/notify.h"
#include "server/store/migrate.h"
#include "server/web/routes.h"

namespace warpwatch {
namespace {

constexpr int kMaxDatabaseConnections = 16;
constexpr int kKeepaliveMilliseconds = 60'000;
constexpr int kExitBadInput = 2;
constexpr int kExitFailure = 3;

// Waits up to a second for SIGTERM or SIGINT, and returns whether one arrived.
bool AwaitSignal(const sigset_t& signals) {
  const timespec second{1, 0};
  return sigtimedwait(&signals, nullptr, &second) > 0;
}

std::vector<std::jthread> StartBackgroundWork(Site& site) {
  constexpr absl::Duration kShortPause = absl::Milliseconds(200);
  std::vector<std::jthread> threads;
  threads.push_back(
      StartPeriodic(kShortPause, [&] { return AdvanceInvestigations(site.database); }));
  threads.push_back(
      StartPeriodic(kShortPause, [&] { return PlanNights(site.database, site.web_url); }));
  threads.push_back(
      StartPeriodic(kShortPause, [&] { return AdvanceNights(site.database, site.web_url); }));
  threads.push_back(
      StartPeriodic(absl::Seconds(1), [&] { return ExplainRegressions(site.database); }));
  threads.push_back(
      StartPeriodic(kShortPause, [&] { return DeliverNext(site.database).status(); }));
  threads.push_back(
      StartPeriodic(absl::Minutes(10), [&] { return Expire(site.database, site.keep); }));
  return threads;
}

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const ServerSettings& settings) {
  if (!settings.identity) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({settings.identity->key, settings.identity->certificate});
  return grpc::SslServerCredentials(options);
}

// Returns null if the server has no web pages. If it cannot listen on the default address, the
// server runs without pages and `site.web_url` is cleared.
absl::StatusOr<std::unique_ptr<HttpServer>> StartWebServer(const ServerSettings& settings,
                                                           Site& site) {
  if (settings.web_address.empty()) return nullptr;
  absl::StatusOr<std::unique_ptr<HttpServer>> server = HttpServer::Start(
      settings.web_address, settings.identity, std::bind_front(ServePage, std::ref(site)));
  if (server.ok()) {
    spdlog::info("the web pages are at {}", site.web_url);
    return server;
  }
  if (!settings.web_is_optional) return server.status();
  spdlog::warn("{}; --web chooses another address", Message(server.status()));
  site.web_url.clear();
  return nullptr;
}

absl::Status RunServer(const ServerSettings& settings, const sigset_t& signals) {
  Database database(settings.database, kMaxDatabaseConnections);
  Site site{.database = database,
            .trusts_socket = settings.trusts_socket,
            .web_url = settings.web_url,
            .lease = settings.lease,
            .keep = settings.keep};
  if (settings.identity) {
    ASSIGN_OR_RETURN(site.token_suffix, TokenSuffixFor(settings.identity->certificate));
  }
  absl::Status migrated = Migrate(database);
  while (absl::IsUnavailable(migrated)) {
    spdlog::warn("waiting for the database: {}", Message(migrated));
    if (AwaitSignal(signals)) return absl::OkStatus();
    migrated = Migrate(database);
  }
  RETURN_IF_ERROR(migrated);

  ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> web_server, StartWebServer(settings, site));

  Dispatcher dispatcher(database, settings.lease);
  const std::vector<std::jthread> background_work = StartBackgroundWork(site);
  const std::array services = {MakeAdminService(site),
                               MakeBlobService(site),
                               MakeFarmService(site),
                               MakeHistoryService(site),
                               MakeInvestigationService(site),
                               MakeSweepService(site),
                               MakeWorkerService(site, dispatcher)};
  grpc::EnableDefaultHealthCheckService(true);
  // Debian's Abseil enables deadlock detection, which updates a global graph on every gRPC lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(settings.address, CredentialsOf(settings));
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  for (const auto& service : services) builder.RegisterService(service.get());
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    const char* other_cause =
        settings.identity ? ", or the key does not match the certificate" : "";
    return Failure("cannot listen on {}{}", settings.address, other_cause);
  }
  spdlog::info("listening on {}", settings.address);

  while (!AwaitSignal(signals)) {
    const bool database_is_reachable = database.Query("SELECT").ok();
    server->GetHealthCheckService()->SetServingStatus(database_is_reachable);
  }
  spdlog::info("stopping");
  dispatcher.Stop();
  server->Shutdown(absl::ToChronoTime(absl::Now() + absl::Seconds(2)));
  return absl::OkStatus();
}

absl::StatusOr<int> Main(const Strings& arguments) {
  if (!arguments.empty() && arguments[0] == "init")
    return InitFarm({arguments.begin() + 1, arguments.end()});
  int exit_status = 0;
  ASSIGN_OR_RETURN(const std::optional<ServerSettings> settings,
                   ReadSettings(arguments, exit_status));
  if (!settings) return exit_status;

  // Block the signals before any thread starts, so that only AwaitSignal receives them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  RETURN_IF_ERROR(RunServer(*settings, signals));
  return 0;
}

}  // namespace
}  // namespace warpwatch

int main(int argc, char** argv) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("server"));
  setenv("PGCONNECT_TIMEOUT", "10", /*replace=*/0);
  const absl::StatusOr<int> status = warpwatch::Main({argv + 1, argv + argc});
  if (status.ok()) return *status;
  spdlog::error("{}", warpwatch::Message(status.status()));
  return absl::IsInvalidArgument(status.status()) ? warpwatch::kExitBadInput
                                                  : warpwatch::kExitFailure;
}
