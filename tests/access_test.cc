// End-to-end tests of tokens, roles, TLS, the sandbox and resource limits.
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include "lib/blobs/digest.h"
#include "lib/blobs/tree.h"
#include "lib/files/locations.h"
#include "lib/rpc/upload.h"
#include "server/jobs/submission.h"
#include "server/web/routes.h"
#include "tests/support/require_sandbox.h"
#include "tests/support/test_rig.h"
#include "warpwatch/v1/blob_service.pb.h"
#include "warpwatch/v1/history_service.pb.h"
#include "warpwatch/v1/investigation_service.pb.h"
#include "warpwatch/v1/worker_service.pb.h"
#include "worker/task/sandbox.h"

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
                 {"CompareHistory", "CreateTicket", "GetHistory", "GetInvestigation", "GetJob",
                  "GetNight", "GetReport", "ListJobs", "ListRegressions", "ListSweeps",
                  "ListWorkers", "ReadLog"}},
                {"sa",
                 {"AddSweep", "CancelJob", "ChangeSweep", "ImportResults", "StartInvestigation",
                  "SubmitJob", "TriageRegression"}},
                {"swa",
                 {"DownloadBlob", "DownloadBlobs", "FindMissingBlobs", "JoinBlobs", "UploadBlob",
                  "UploadBlobs"}},
                {"w", {"AppendLog", "ClaimTask", "FinishTask", "Heartbeat", "RegisterWorker"}},
                {"a",
                 {"AddWebhook", "CreateToken", "ListAudit", "ListTokens", "ListWebhooks",
                  "OrderWorkers", "RemoveWebhook", "RevokeToken"}}}));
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

TEST_F(Access, ATaskSeesNoSecretAndWritesNothingOutsideItsFolder) {
  REQUIRE_SANDBOX(Sandbox::UnavailableReason());
  AddWorker("w");
  const std::string home = rig_.folder() / "w";
  const std::string secret = Write("secret", "hunter2");
  WriteSuite(fmt::format(R"sh(
      echo "user $(id -u) $(grep CapEff /proc/self/status | tr -d '\t') nets $(grep -c : /proc/net/dev) ls $(ls {0}/work/* | wc -l)"
      cat {1} /proc/*/environ | grep -ac 'hunter2\|WARPWATCH_TOKEN' | sed 's/^/secrets /'
      for place in / /usr /usr/local /etc /dev {0}/cache/blobs {2}; do touch $place/x 2>/dev/null && echo wrote $place; done
      ls {0}/cache {3}/sockets 2>/dev/null | sed 's/^/saw /'
      touch own /tmp/own && echo own is writable
      ln -s {1} result.json)sh",
                         home, secret, TestToolkit("12.6").string(), rig_.folder().string()),
             "results = 'result.json'");
  const Printed submitted = Warpwatch({"submit", "s", "--toolkit", "12.6", "--rounds", "1"});
  EXPECT_THAT(
      Warpwatch({"logs", "1"}).out,
      AllOf(HasSubstr("user 65534 CapEff:0000000000000000 nets 1 ls 1\n"), HasSubstr("\nsecrets 0"),
            HasSubstr("\nown is writable"), Not(HasSubstr("\nwrote ")), Not(HasSubstr("\nsaw "))));
  EXPECT_THAT(submitted.out, AllOf(HasSubstr("result.json"), Not(HasSubstr("is not JSON"))));
}

TEST_F(Access, WhereProcIsMaskedARunCanNameItsThreadsAndActsOnlyOnItsOwnProcesses) {
  REQUIRE_SANDBOX(Sandbox::UnavailableReason());
  Write("s/act.py", R"(import fcntl, os, resource, signal, subprocess, sys, threading
def attempt(name, act):
    try:
        act()
        print("may", name)
    except OSError:
        print("cannot", name)
def write(path, text):
    with open(path, "w") as file:
        file.write(text)
def act_on(whom, pid):
    attempt("signal " + whom, lambda: os.kill(pid, signal.SIGCONT))
    attempt("signal the group of " + whom, lambda: os.killpg(os.getpgid(pid), signal.SIGCONT))
    attempt("limit " + whom, lambda: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0)))
    attempt("pin " + whom, lambda: os.sched_setaffinity(pid, os.sched_getaffinity(0)))
    attempt("renice " + whom, lambda: os.setpriority(os.PRIO_PROCESS, pid, 19))
    attempt("read the variables of " + whom, lambda: open(f"/proc/{pid}/environ", "rb").read())
    attempt("open the memory of " + whom, lambda: open(f"/proc/{pid}/mem", "rb"))
    attempt("enter the folder of " + whom, lambda: os.listdir(f"/proc/{pid}/cwd"))
worker = int(open(sys.argv[1]).read())
act_on("a child", subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
act_on("the worker", worker)
attempt("signal the worker by a descriptor", lambda: signal.pidfd_send_signal(os.open(f"/proc/{worker}", 0), 0))
attempt("send SIGIO to the worker", lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, worker))
attempt("signal everyone", lambda: os.kill(-1, 0))
attempt("open a setting", lambda: os.open("/proc/sys/kernel/core_pattern", os.O_WRONLY))
attempt("name a thread", lambda: write(f"/proc/self/task/{threading.get_native_id()}/comm", "cuda"))
)");
  const std::string pid_file = Write("shared/pid", "");
  WriteSuite("/usr/bin/python3 act.py " + pid_file + " >said; cat said");
  environment_["WORKER_TOKEN"] = rig_.TokenFor(v1::ROLE_WORKER);
  environment_["WARPWATCH_TOOLKITS"] = TestToolkit("12.6");
  // The outer bubblewrap stands for a container engine.
  const Printed printed = Shell(fmt::format(R"sh(
      WARPWATCH_TOKEN=$WORKER_TOKEN bwrap --dev-bind / / --ro-bind /dev/null /proc/meminfo \
        sh -c 'echo $$ >shared/pid; exec "$0" --share shared --idle-exit 60s' {} &
      for try in $(seq 300); do warpwatch workers | grep -q H200 && break; sleep 0.2; done
      warpwatch submit s --toolkit 12.6 --rounds 1 >&2
      warpwatch logs 1
      kill $(cat shared/pid); wait)sh",
                                            ShellJoin({InstallRoot() / "tests/replay-worker"})));
  for (const std::string act : {"signal", "signal the group of", "limit", "pin", "renice",
                                "read the variables of", "enter the folder of"}) {
    EXPECT_THAT(printed.out, AllOf(HasSubstr("may " + act + " a child\n"),
                                   HasSubstr("cannot " + act + " the worker\n")))
        << printed.err;
  }
  for (const char* line :
       {"cannot open the memory of the worker", "cannot signal the worker by a descriptor",
        "cannot send SIGIO to the worker", "cannot signal everyone", "cannot open a setting",
        "may name a thread"})
    EXPECT_THAT(printed.out, HasSubstr(line));
}

TEST_F(Access, AWorkerWithoutASandboxStartsOnlyIfAllowedAndReportsTheProblem) {
  Write("fake/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace'; exit 1");
  environment_["WARPWATCH_TOKEN"] = rig_.TokenFor(v1::ROLE_WORKER);
  const std::string worker =
      "chmod +x fake/bwrap; PATH=$PWD/fake:$PATH warpwatch-worker --idle-exit 1s";
  EXPECT_THAT(Shell(worker).err,
              AllOf(HasSubstr("No permissions"), HasSubstr("--allow-unsandboxed")));
  EXPECT_EQ(Shell(worker + " --allow-unsandboxed").status, 0);
  environment_["WARPWATCH_TOKEN"] = rig_.TokenFor(v1::ROLE_VIEWER);
  EXPECT_THAT(Warpwatch({"workers"}).out, HasSubstr("problem: it has no sandbox"));
  EXPECT_THAT(Shell("PATH=$PWD/fake:$PATH warpwatch doctor").out,
              testing::ContainsRegex("PROBLEM +sandbox.*Install bubblewrap.*ok +connection"));
}

TEST_F(Access, AGpuIsOfferedOnlyOnceCudaStartsInTheSandbox) {
  const auto workers = [&] {
    return Warpwatch({"workers", "--format", "json"}).As<v1::ListWorkersResponse>().workers();
  };
  Must(WriteFile(rig_.folder() / "a/no-cuda", ""));
  Must(WriteFile(rig_.folder() / "b/no-driver", ""));
  AddWorker("a");
  AddWorker("b");
  EXPECT_THAT(workers()[0].inventory().gpus(), IsEmpty());
  EXPECT_THAT(workers()[0].inventory().problems(),
              testing::Contains(HasSubstr("does not start inside the sandbox (CUDA error 304)")));
  EXPECT_THAT(workers()[1].inventory().gpus(), IsEmpty());
  RemoveAll(rig_.folder() / "b/no-driver");
  Await("the late driver's GPU", [&] { return workers()[1].inventory().gpus_size() == 1; });
}

TEST_F(Access, DoctorAcceptsAMachineWithNoGpuAndNotAFullDisk) {
  REQUIRE_SANDBOX(Sandbox::UnavailableReason());
  if (fs::exists("/dev/nvidiactl")) GTEST_SKIP() << "this machine has a GPU";
  const Printed healthy = Warpwatch({"doctor"});
  EXPECT_EQ(healthy.status, 0) << healthy.out;
  EXPECT_THAT(healthy.out, HasSubstr("only compiles"));
  const Printed full =
      Shell("bwrap --dev-bind / / --size 9000000 --tmpfs $WARPWATCH_HOME warpwatch doctor");
  EXPECT_EQ(full.status, 3);
  EXPECT_THAT(full.out, testing::ContainsRegex("PROBLEM +other.*the disk that holds")) << full.err;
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

TEST_F(Access, ExceedingALimitFailsWithAMessageThatNamesTheLimit) {
  AddWorker("w", {"--max-memory", "400M", "--max-disk", "30M", "--max-processes", "40"});
  for (const auto& [command, limit] :
       {std::pair("head -c 40M /dev/zero >/tmp/a >b; sleep 60", "30 MiB of disk"),
        std::pair("for i in $(seq 50); do sleep 60 & done; wait", "40 processes"),
        std::pair("(head -c 500M /dev/zero; sleep 60) | tail", "400 MiB of memory")}) {
    WriteSuite(command);
    EXPECT_THAT(Warpwatch({"submit", "s", "--toolkit", "12.6"}).out, HasSubstr(limit));
  }
  WriteSuite("true", "timeout = '25h'");
  EXPECT_THAT(Warpwatch({"submit", "s"}).err, HasSubstr("past the limit of 24 hours"));
  WriteSuite("true", "gpus = 2");
  EXPECT_THAT(Warpwatch({"submit", "s"}).err, HasSubstr("multi-GPU benchmarks are not supported"));
  WriteSuite("true");
  EXPECT_THAT(Shell("warpwatch submit s $(seq -f '--flags=-DN=%g' 300)").err,
              HasSubstr("300 variants are past the limit of 256"));
}

TEST_F(Access, FilesPastALimitAreNamedBeforeTheyAreReadAndByTheServerToo) {
  WriteSuite("true", "data = 'meshes'");
  // These files are sparse, and so take no space.
  const Printed data = Shell("mkdir s/meshes; truncate -s 101G s/meshes/wing; warpwatch submit s");
  EXPECT_EQ(data.status, 2);
  EXPECT_THAT(data.err, AllOf(HasSubstr("limit of 100 GiB"), HasSubstr("meshes/wing")));
  const Printed snapshot =
      Shell("truncate -s 99G s/meshes/wing; truncate -s 2049M s/core; warpwatch submit s");
  EXPECT_EQ(snapshot.status, 2);
  EXPECT_THAT(snapshot.err, AllOf(HasSubstr("limit of 2 GiB"), HasSubstr("core")));
  EXPECT_EQ(rig_.Number("SELECT count(*) FROM blobs"), 0);

  // A client of release 0.1.0 checks nothing. Here, the server is made to believe that a file is
  // large.
  const FileMap files = {{"core", Write("core", "large")}, {"k.cu", Write("k.cu", "small")}};
  v1::JobRequest request;
  request.set_snapshot(Must(UploadTree(rig_.Connect("one"), Must(DescribeTree(files)), files)));
  Must(rig_.database().Query("UPDATE blobs SET size_bytes = 3e9 WHERE digest = $1",
                             {Digest("large")}));
  EXPECT_THAT(ErrorOf(AdoptTrees(rig_.database(), request)),
              HasSubstr("largest files: core (2862 MiB), k.cu (5 B)"));
}

}  // namespace

}  // namespace warpwatch
