// End-to-end tests of tokens, roles, TLS and logins.
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include "lib/blobs/digest.h"
#include "lib/blobs/tree.h"
#include "lib/files/locations.h"
#include "lib/rpc/upload.h"
#include "server/jobs/submission.h"
#include "server/web/routes.h"
#include "tests/support/test_rig.h"
#include "warpwatch/v1/blob_service.pb.h"
#include "warpwatch/v1/history_service.pb.h"
#include "warpwatch/v1/investigation_service.pb.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {
namespace {

constexpr int kHttpOk = 200;
constexpr int kHttpUnauthorized = 401;
constexpr int kHttpForbidden = 403;

// Any code other than the two refusals means that the caller was let in.
int AsHttpStatus(grpc::StatusCode code) {
  if (code == grpc::UNAUTHENTICATED) return kHttpUnauthorized;
  if (code == grpc::PERMISSION_DENIED) return kHttpForbidden;
  return kHttpOk;
}

class Access : public RigTest {
 protected:
  // Calls the method without warpwatch's client code, as any gRPC tool could.
  grpc::StatusCode CallWithEmptyRequest(const std::string& method, const std::string& token) const {
    grpc::GenericStub stub(
        grpc::CreateChannel(rig_.AddressOf("one"), grpc::InsecureChannelCredentials()));
    grpc::ClientContext context;
    if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
    grpc::CompletionQueue queue;
    const grpc::Slice nothing{std::string()};
    grpc::ByteBuffer reply;
    grpc::Status status;
    const auto call = stub.PrepareCall(&context, method, &queue);
    const auto await_completion = [&] {
      void* tag = nullptr;
      bool ok = false;
      queue.Next(&tag, &ok);
    };
    void* const any_tag = &queue;
    call->StartCall(any_tag);
    await_completion();
    call->WriteLast(grpc::ByteBuffer(&nothing, 1), {}, any_tag);
    await_completion();
    call->Read(&reply, any_tag);
    await_completion();
    call->Finish(&status, any_tag);
    await_completion();
    return status.error_code();
  }

  // `page` is a path on the rig's server, or a whole URL.
  std::string HttpStatusOf(const std::string& curl_options, const std::string& page) const {
    const std::string url = page.starts_with('/') ? web_ + page : page;
    const std::string command =
        fmt::format("curl --noproxy '*' -s -o /dev/null -w '%{{http_code}}' {} {}", curl_options,
                    ShellJoin({url}));
    return Shell(command).out;
  }

  // Returns the initials of the roles that are let in: viewer, submitter, worker, administrator.
  // Also checks that a missing, unknown or revoked token is refused.
  std::string AllowedRoles(const std::string& what,
                           const std::function<int(const std::string& token)>& status_of) {
    for (const std::string& token : {std::string(), std::string("ww_0123"), revoked_token_})
      EXPECT_EQ(status_of(token), kHttpUnauthorized) << what;
    std::string initials;
    for (const v1::Role role :
         {v1::ROLE_VIEWER, v1::ROLE_SUBMITTER, v1::ROLE_WORKER, v1::ROLE_ADMINISTRATOR}) {
      const int status = status_of(rig_.TokenFor(role));
      if (status != kHttpUnauthorized && status != kHttpForbidden) initials += RoleName(role)[0];
    }
    return initials;
  }

  const std::string revoked_token_ = [&] {
    std::string token = Must(CreateToken(rig_.database(), "gone", v1::ROLE_ADMINISTRATOR));
    Must(RevokeToken(rig_.database(), "gone"));
    return token;
  }();
};

TEST_F(Access, EveryCallAdmitsExactlyItsRoles) {
  std::map<std::string, std::set<std::string>> calls_by_roles;
  // One message from each .proto file that defines a service.
  for (const auto* message :
       {v1::Tree::descriptor(), v1::GetJobRequest::descriptor(), v1::Assignment::descriptor(),
        v1::Case::descriptor(), v1::Moment::descriptor(), v1::Sweep::descriptor(),
        v1::Token::descriptor()}) {
    const auto* service = message->file()->service(0);
    for (int i = 0; i < service->method_count(); ++i) {
      const std::string name = service->method(i)->name();
      const std::string method = fmt::format("/{}/{}", service->full_name(), name);
      const std::string roles = AllowedRoles(name, [&](const std::string& token) {
        return AsHttpStatus(CallWithEmptyRequest(method, token));
      });
      calls_by_roles[roles].insert(name);
    }
  }
  // If this fails, a service has been added and must be listed above.
  EXPECT_EQ(Shell("grep -l '^service ' " + SourceFile("") + "proto/warpwatch/v1/* | wc -l").out,
            "7\n");
  EXPECT_EQ(calls_by_roles,
            (std::map<std::string, std::set<std::string>>{
                {"vswa", {"GetCaller"}},
                {"vsa",
                 {"CompareHistory", "CreateTicket", "GetDiskUse", "GetHistory", "GetInvestigation",
                  "GetJob", "GetNight", "GetReport", "ListJobs", "ListRegressions", "ListSweeps",
                  "ListWorkers", "ReadLog"}},
                {"sa",
                 {"AddSweep", "CancelJob", "ChangeSweep", "DeleteJob", "ImportResults",
                  "StartInvestigation", "SubmitJob", "TriageRegression"}},
                {"swa",
                 {"DownloadBlob", "DownloadBlobs", "FindMissingBlobs", "JoinBlobs", "UploadBlob",
                  "UploadBlobs"}},
                {"w", {"AppendLog", "ClaimTask", "FinishTask", "Heartbeat", "RegisterWorker"}},
                {"a",
                 {"AddWebhook", "CollectGarbage", "CreateToken", "ListAudit", "ListTokens",
                  "ListWebhooks", "OrderWorkers", "RemoveWebhook", "RevokeToken"}}}));
}

TEST_F(Access, EveryRouteAdmitsExactlyItsRoles) {
  for (const RouteName& route : RouteNames()) {
    std::string path = route.path;
    // In a route's path, N stands for a number.
    std::ranges::replace(path, 'N', '1');
    if (path == "/healthz" || path.starts_with("/static/") || path == "/sign-in") {
      EXPECT_EQ(HttpStatusOf("-X " + route.method, path), path == "/sign-in" ? "401" : "200")
          << path;
      continue;
    }
    if (path == "/sign-out") continue;
    const std::string allowed = AllowedRoles(path, [&](const std::string& token) {
      return std::stoi(HttpStatusOf(
          fmt::format("-X {} -H 'Authorization: Bearer {}'", route.method, token), path));
    });
    const bool needs_submitter = route.method == "POST" || path.ends_with("bundle");
    EXPECT_EQ(allowed, needs_submitter ? "sa" : "vsa") << path;
  }
}

TEST_F(Access, ALinkSignsInOnceAndRevokingItsTokenSignsOut) {
  const std::string token(Trim(Warpwatch({"token", "create", "ada", "--role", "submitter"}).out));
  const std::string link(Trim(Shell("WARPWATCH_TOKEN=" + token + " warpwatch open --print").out));
  EXPECT_EQ(HttpStatusOf("-c jar", link), "303");
  EXPECT_EQ(HttpStatusOf("", link), "401");
  EXPECT_EQ(HttpStatusOf("-b jar", "/workers"), "200");
  EXPECT_EQ(HttpStatusOf("-b jar -d state=fixed -H 'Origin: http://elsewhere.invalid'",
                         "/regressions/1/triage"),
            "403");
  EXPECT_EQ(Warpwatch({"token", "revoke", "ada"}).status, 0);
  EXPECT_EQ(HttpStatusOf("-b jar", "/workers"), "401");
  Await("refusal",
        [&] { return Shell("WARPWATCH_TOKEN=" + token + " warpwatch jobs").status == 2; });
  EXPECT_THAT(Warpwatch({"audit"}).out,
              testing::ContainsRegex("RevokeToken +ada.*SignIn.*CreateToken +ada as submitter"));
  // The database must not hold the token's secret.
  const std::string secret = token.substr(std::string("ww_").size());
  EXPECT_EQ(rig_.Number("SELECT count(*) FROM tokens WHERE tokens::text LIKE '%" + secret + "%'"),
            0);
}

TEST_F(Access, OnlyWhoeverImportedAFileMayRemoveIt) {
  Write("run.json", R"({"benchmarks": [{"name": "k", "real_time": 5}]})");
  const auto import_as = [&](const std::string& name) {
    const std::string token(Trim(Warpwatch({"token", "create", name, "--role", "submitter"}).out));
    return "WARPWATCH_TOKEN=" + token +
           " warpwatch import run.json --suite s --gpu H100 --date 2026-03-01";
  };
  const std::string by_ada = import_as("ada");
  ASSERT_EQ(Shell(by_ada).status, 0);
  EXPECT_THAT(Shell(import_as("bob") + " --remove").err, HasSubstr("belongs to ada"));
  EXPECT_THAT(Shell(by_ada + " --remove").out, HasSubstr("Removed 1 result"));
}

TEST_F(Access, AWorkerReachesOnlyItsOwnTaskAndAPersonCancelsOnlyTheirOwnJob) {
  AddWorker("w");
  WriteSuite("sleep 600");
  ASSERT_EQ(Warpwatch({"submit", "s", "--toolkit", "12.6", "--detach"}).status, 0);
  const std::string from_running_attempt =
      "FROM attempts JOIN tasks ON id = task_id WHERE kind = 'run' AND ending IS NULL";
  Await("the run", [&] { return rig_.Number("SELECT count(*) " + from_running_attempt) == 1; });
  Must(rig_.Connect("one").UploadBlob(Digest("secret"),
                                      [](const ByteSink& sink) { return sink("secret"); }, {}));
  const Connection worker = rig_.Connect("one", v1::ROLE_WORKER);
  const Connection holder = worker.ForAttempt(rig_.Text("SELECT token " + from_running_attempt));
  const auto download = [](const Connection& farm, const std::string& text) {
    return farm.DownloadBlob(Digest(text), [](auto) { return absl::OkStatus(); }, {});
  };
  EXPECT_EQ(ErrorOf(download(holder, "__global__ void k() {}")), "");
  EXPECT_THAT(ErrorOf(download(holder, "secret")),
              HasSubstr("does not belong to the attempt's task"));
  EXPECT_FALSE(download(worker, "__global__ void k() {}").ok());
  const auto download_all = [&](const Strings& digests) {
    return ErrorOf(holder.DownloadBlobs(
        digests, [](const OpenBlob& blob) { return CollectBytes(blob.read).status(); }, {}));
  };
  const std::string own = Digest("__global__ void k() {}");
  EXPECT_EQ(download_all({own, own}), "");
  EXPECT_THAT(download_all({own, Digest("secret")}),
              HasSubstr("does not belong to the attempt's task"));
  const Connection other(rig_.AddressOf("one"),
                         Must(CreateToken(rig_.database(), "other", v1::ROLE_WORKER)));
  EXPECT_THAT(
      ErrorOf(other.Call(Proto<v1::RegisterWorkerRequest>("worker { name: 'w' session: 's' }"))),
      HasSubstr("another token"));
  EXPECT_THAT(
      Shell("WARPWATCH_TOKEN=" + rig_.TokenFor(v1::ROLE_SUBMITTER) + " warpwatch cancel 1").err,
      HasSubstr("job 1 belongs to administrator"));
  EXPECT_EQ(Warpwatch({"cancel", "1"}).status, 0);
  EXPECT_FALSE(download(holder, "__global__ void k() {}").ok());
}

TEST_F(Access, AWorkerRecordsNoArtifactForATaskThatItDoesNotHold) {
  AddWorker("w");
  WriteSuite("true");
  ASSERT_EQ(Warpwatch({"submit", "s", "--toolkit", "12.6", "--no-run"}).status, 0);
  const std::string tree =
      Must(DescribeTree({{"another-name", Write("copy", "__global__ void k() {}")}}))
          .SerializeAsString();
  Must(rig_.Connect("one").UploadBlob(Digest(tree),
                                      [&](const ByteSink& sink) { return sink(tree); }, {}));
  const Connection worker = rig_.Connect("one", v1::ROLE_WORKER);
  const auto report = [&](const std::string& token) {
    return ErrorOf(worker.Call(Proto<v1::FinishTaskRequest>(fmt::format(
        "token: '{}' result {{ build {{ outcome: BUILD_OUTCOME_BUILT artifact: '{}' }} }}", token,
        Digest(tree)))));
  };
  EXPECT_THAT(report("made-up"), HasSubstr("the attempt has ended"));
  // A repeated report succeeds, but changes nothing.
  EXPECT_EQ(report(rig_.Text("SELECT token FROM attempts LIMIT 1")), "");
  EXPECT_EQ(rig_.Number("SELECT count(*) FROM tree_files WHERE tree = '" + Digest(tree) + "'"), 0);
}

TEST_F(Access, InitCreatesACertificateAndClientsNeedOnlyAToken) {
  environment_["WARPWATCH_DATABASE"] = rig_.postgres().ConnectionString();
  EXPECT_THAT(Shell("warpwatch-server --listen 0.0.0.0:1").err, HasSubstr("so it needs TLS"));
  environment_["WARPWATCH_TOKEN"] =
      Trim(Shell("warpwatch-server init --folder tls --host farm.invalid").out);
  environment_["WARPWATCH_SERVER"] = fmt::format("localhost:{}", FreePort());
  // The last two commands use the token without its certificate, and with a truncated certificate.
  const Printed printed = Shell(fmt::format(R"(set -e
      warpwatch-server --listen $WARPWATCH_SERVER --web localhost:{0} --certificate tls/certificate.pem --key tls/key.pem & server=$!
      trap 'kill $server' EXIT
      until warpwatch jobs >&2; do kill -0 $server; sleep 0.1; done
      WARPWATCH_TOKEN=$(warpwatch token create w --role worker) warpwatch-worker --allow-unsandboxed --name joined --idle-exit 2s >&2
      warpwatch workers
      curl --noproxy '*' -sS --cacert tls/certificate.pem https://localhost:{0}/healthz
      stat -c %a tls/key.pem
      WARPWATCH_TOKEN=${{WARPWATCH_TOKEN%.*}} warpwatch jobs || echo "plain $?"
      WARPWATCH_TOKEN=${{WARPWATCH_TOKEN:0:200}} warpwatch jobs || echo "cut $?")",
                                            FreePort()));
  EXPECT_THAT(printed.out, testing::ContainsRegex("joined +offline.*ok\n600\nplain 3\ncut 2\n"))
      << printed.err;
}

TEST_F(Access, ALoginIsCheckedAndKeptPrivatelyAndServesOnlyItsFarm) {
  environment_["FARM"] = environment_.extract("WARPWATCH_SERVER").mapped();
  environment_["TOKEN"] = environment_.extract("WARPWATCH_TOKEN").mapped();
  EXPECT_EQ(Shell("echo ww_wrong | warpwatch login $FARM").status, 2);
  EXPECT_FALSE(IsFile(home_ / "login"));
  EXPECT_THAT(Shell(R"(printf '%s\r\n' $TOKEN | warpwatch login $FARM)").out,
              HasSubstr("(administrator)"));
  EXPECT_EQ(fs::status(home_ / "login").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(Status().server_address(), environment_["FARM"]);
  EXPECT_EQ(Warpwatch({"audit"}).status, 0);
  rig_.StartServer("two", {"--web", "none"});
  EXPECT_EQ(Warpwatch({"audit", "--server", rig_.AddressOf("two")}).status, 2);
  EXPECT_THAT(Warpwatch({"status", "--server", "local"}).out, HasSubstr("The local farm"));
  EXPECT_EQ(Warpwatch({"down"}).status, 0);

  Must(WriteFile(home_ / "login", "damaged"));
  EXPECT_THAT(Warpwatch({"status"}).err, HasSubstr("logout"));
  EXPECT_THAT(Shell("warpwatch logout && warpwatch status").out, HasSubstr("The local farm"));
}

}  // namespace

}  // namespace warpwatch
