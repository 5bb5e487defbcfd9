#include <absl/synchronization/mutex.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "lib/suite/limits.h"
#include "server/api/chore.h"
#include "server/api/dispatcher.h"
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

constexpr int kConnections = 16;

// Waits up to a second for SIGTERM or SIGINT.
bool AwaitSignal(const sigset_t& signals) {
  const timespec second{1, 0};
  return sigtimedwait(&signals, nullptr, &second) > 0;
}

std::vector<std::jthread> StartChores(Site& site, absl::Duration keep) {
  constexpr absl::Duration kOften = absl::Milliseconds(200);
  std::vector<std::jthread> chores;
  chores.push_back(StartChore(kOften, [&] { return AdvanceInvestigations(site.database); }));
  chores.push_back(StartChore(kOften, [&] { return PlanNights(site.database); }));
  chores.push_back(StartChore(kOften, [&] { return AdvanceNights(site.database, site.web_url); }));
  chores.push_back(StartChore(5 * kOften, [&] { return ExplainRegressions(site.database); }));
  chores.push_back(StartChore(kOften, [&] { return DeliverNext(site.database).status(); }));
  chores.push_back(
      StartChore(absl::Minutes(10), [&site, keep] { return Expire(site.database, keep); }));
  return chores;
}

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const ServerSettings& settings) {
  if (!settings.identity) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({settings.identity->key, settings.identity->certificate});
  return grpc::SslServerCredentials(options);
}

absl::Status RunServer(const ServerSettings& settings, const sigset_t& signals) {
  Database database(settings.database, kConnections);
  Site site{.database = database,
            .trusts_socket = settings.trusts_socket,
            .web_url = settings.web_url,
            .lease = settings.lease};
  if (settings.identity) {
    ASSIGN_OR_RETURN(site.token_suffix, TokenSuffixFor(settings.identity->certificate));
  }
  absl::Status migrated;
  while (absl::IsUnavailable(migrated = Migrate(database))) {
    spdlog::warn("waiting for the database: {}", Message(migrated));
    if (AwaitSignal(signals)) return absl::OkStatus();
  }
  RETURN_IF_ERROR(migrated);

  absl::StatusOr<std::unique_ptr<HttpServer>> pages = nullptr;
  if (!settings.web_address.empty())
    pages = HttpServer::Start(settings.web_address, settings.identity,
                              std::bind_front(ServePage, std::ref(site)));
  if (!pages.ok() && !settings.web_is_optional) return pages.status();
  if (!pages.ok()) spdlog::warn("{}; --web chooses another address", Message(pages.status()));
  if (pages.ok() && *pages) spdlog::info("the pages are at {}", site.web_url);
  if (!pages.ok()) site.web_url.clear();

  Dispatcher dispatcher(database, settings.lease);
  const std::vector<std::jthread> chores = StartChores(site, settings.keep);
  const std::array services = {MakeAdminService(site),
                               MakeBlobService(site),
                               MakeFarmService(site),
                               MakeHistoryService(site),
                               MakeInvestigationService(site),
                               MakeSweepService(site),
                               MakeWorkerService(site, dispatcher)};
  grpc::EnableDefaultHealthCheckService(true);
  // Debian's Abseil has this on, and gRPC then updates a global graph with every lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(settings.address, CredentialsOf(settings));
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.SetMaxReceiveMessageSize(kMostRequestBytes);
  for (const auto& service : services) builder.RegisterService(service.get());
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server)
    return Failure("cannot listen on {}{}", settings.address,
                   settings.identity ? ", or the key is not the certificate's" : "");
  spdlog::info("listening on {}", settings.address);

  while (!AwaitSignal(signals))
    server->GetHealthCheckService()->SetServingStatus(database.Query("SELECT").ok());
  spdlog::info("stopping");
  dispatcher.Stop();
  server->Shutdown(absl::ToChronoTime(absl::Now() + absl::Seconds(2)));
  return absl::OkStatus();
}

absl::StatusOr<int> Main(const Strings& arguments) {
  if (!arguments.empty() && arguments[0] == "init")
    return InitFarm({arguments.begin() + 1, arguments.end()});
  int status = 0;
  ASSIGN_OR_RETURN(const std::optional<ServerSettings> settings, ReadSettings(arguments, status));
  if (!settings) return status;

  // Blocked before any thread starts, so that only AwaitSignal sees them.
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
  setenv("PGCONNECT_TIMEOUT", "10", 0);
  const absl::StatusOr<int> status = warpwatch::Main({argv + 1, argv + argc});
  if (status.ok()) return *status;
  spdlog::error("{}", warpwatch::Message(status.status()));
  return absl::IsInvalidArgument(status.status()) ? 2 : 3;
}
