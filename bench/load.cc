// load [TASKS]
//
// 1,000 simulated workers, each with its own connection and GPU, claim runs from a real server and
// report them at once. It needs pgbench, and twice as many open files as workers.
#include <absl/synchronization/mutex.h>
#include <grpcpp/grpcpp.h>
#include <re2/re2.h>
#include <sys/resource.h>

#include <deque>
#include <random>
#include <semaphore>
#include <thread>

#include "bench/stopwatch.h"
#include "lib/blobs/digest.h"
#include "tests/support/rig.h"
#include "tests/support/test_fleet.h"
#include "tests/support/test_runs.h"
#include "warpwatch/v1/blob_service.pb.h"
#include "warpwatch/v1/farm_service.pb.h"
#include "warpwatch/v1/worker_service.grpc.pb.h"

namespace warpwatch {
namespace {

constexpr int kWorkers = 1000;
constexpr int kRunsInAJob = 500;

using Stub = v1::WorkerService::Stub;

class Crowd {
 public:
  Crowd(const std::string& address, std::string token) : token_(std::move(token)) {
    *result_.mutable_run() = TestRun({{256, 20, 300}}, {{256, 20, 300}});
    grpc::ChannelArguments own;
    own.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    for (int i = 0; i < kWorkers; ++i) {
      Member& member = members_.emplace_back(Member{v1::WorkerService::NewStub(
          grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), own))});
      member.claim = Proto<v1::ClaimTaskRequest>(
          fmt::format("worker {{ name: 'w{0}' session: 's' }} gpu_uuid: 'GPU-{0}'", i));
      v1::RegisterWorkerRequest request;
      *request.mutable_worker() = member.claim.worker();
      *request.mutable_inventory() = TestWorker("", {"12.4.131", "12.6.85"}, kH200).inventory();
      request.mutable_inventory()->mutable_gpus(0)->set_uuid(member.claim.gpu_uuid());
      Must(Connection(address, token_).Call(request));
    }
    heart_ = std::jthread([this](const std::stop_token& stop) {
      for (std::size_t i = 0; !stop.stop_requested();
           ++i, absl::SleepFor(absl::Seconds(interval_.load()) / kWorkers)) {
        v1::HeartbeatRequest request;
        *request.mutable_worker() = members_[i % kWorkers].claim.worker();
        Send<v1::HeartbeatResponse>(
            members_[i % kWorkers], request,
            [](auto* stub, const auto&... rest) { stub->Heartbeat(rest...); },
            [this](const auto& response) {
              interval_ = std::max(1.0, response.interval_seconds());
            });
      }
    });
  }

  // Slots that are not yet claiming begin to. After Rest, each stops at its next answer.
  void Work() {
    working_ = true;
    for (Member& member : members_) Claim(member);
  }

  void Rest() {
    working_ = false;
    Await("the slots", [&] { return claiming_ == 0; });
  }

  void Leave() { heart_ = {}; }

  std::atomic<std::int64_t> finished = 0;
  std::counting_semaphore<> started{0};

 private:
  struct Member {
    std::unique_ptr<Stub> stub;
    v1::ClaimTaskRequest claim;
  };

  template <class Response, class Request, class Start, class Then>
  void Send(Member& member, Request request, Start start, Then then) {
    struct Call {
      grpc::ClientContext context;
      Request request;
      Response response;
    };
    const auto call = std::make_shared<Call>();
    call->request = std::move(request);
    call->context.AddMetadata("authorization", "Bearer " + token_);
    start(member.stub->async(), &call->context, &call->request, &call->response,
          std::function<void(grpc::Status)>([call, then](const grpc::Status& status) {
            if (!status.ok()) fmt::print(stderr, "{}\n", status.error_message());
            then(call->response);
          }));
  }

  void Claim(Member& member) {
    if (!working_) return;
    ++claiming_;
    Send<v1::ClaimTaskResponse>(
        member, member.claim, [](auto* stub, const auto&... rest) { stub->ClaimTask(rest...); },
        [this, &member](const auto& response) {
          if (!response.has_assignment()) return Claim(member), void(--claiming_);
          started.release();
          v1::FinishTaskRequest report;
          report.set_token(response.assignment().token());
          *report.mutable_result() = result_;
          Send<v1::FinishTaskResponse>(
              member, report, [](auto* stub, const auto&... rest) { stub->FinishTask(rest...); },
              [this, &member](const auto&) { ++finished, Claim(member), --claiming_; });
        });
  }

  const std::string token_;
  v1::TaskResult result_;
  std::deque<Member> members_;
  std::atomic<bool> working_ = false;
  std::atomic<int> claiming_ = 0;
  std::atomic<double> interval_ = 5;
  std::jthread heart_;
};

// The best of several numbers of clients, on a table with nothing but a state.
double BareQueueRate(Rig& rig) {
  const fs::path script = rig.folder() / "queue.sql";
  Must(WriteFile(script,
                 "UPDATE bare SET state = 1 WHERE id = (SELECT id FROM bare WHERE state = 0 ORDER "
                 "BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id \\gset\n"
                 "UPDATE bare SET state = 2 WHERE id = :id;\n"));
  double best = 0;
  for (const char* clients : {"2", "8", "32"}) {
    Must(rig.database().Transact([](Transaction& transaction) {
      transaction.Script(
          "CREATE TABLE bare (id int PRIMARY KEY, state int); INSERT INTO bare SELECT "
          "generate_series(1, 200000), 0; CREATE INDEX ON bare (id) WHERE state = 0; ANALYZE bare");
      return absl::OkStatus();
    }));
    double rate = 0;
    RE2::PartialMatch(
        Must(OutputOf({{"pgbench", "-n", "-M", "prepared", "-c", clients, "-j", "2", "-T", "5",
                        "-f", script, rig.postgres().ConnectionString()}})),
        R"(tps = ([\d.]+))", &rate);
    best = std::max(best, rate);
    Must(rig.database().Query("DROP TABLE bare"));
  }
  return best;
}

std::string MemoryOf(pid_t pid) {
  double now = 0, peak = 0;
  RE2::PartialMatch(Must(ReadFile(fmt::format("/proc/{}/status", pid))),
                    R"((?s)VmHWM:\s*(\d+).*VmRSS:\s*(\d+))", &peak, &now);
  return fmt::format("{:.0f} MB, at most {:.0f} MB", now / 1000, peak / 1000);
}

void Submit(const Connection& farm, int runs) {
  v1::SubmitJobRequest request;
  v1::JobRequest& job = *request.mutable_request() = TestRequest("toolkits: ['12.4', '12.6']");
  job.set_snapshot(Digest(""));
  job.set_samples_only(runs > 1);
  for (int i = 1; i < runs; ++i)
    (*job.mutable_suite()->add_benchmarks() = job.suite().benchmarks(0))
        .set_name(std::to_string(i));
  Must(farm.Call(request));
}

// The two builds that all jobs share.
void Build(Rig& rig) {
  const Connection worker = rig.Connect("one", v1::ROLE_WORKER);
  Must(rig.Connect("one").UploadBlob(Digest(""), [](const ByteSink&) { return absl::OkStatus(); },
                                     {}));
  Submit(rig.Connect("one"), 1);
  for (int i = 0; i < 2; ++i) {
    const auto claim =
        Must(worker.Call(Proto<v1::ClaimTaskRequest>("worker { name: 'w0' session: 's' }")));
    Must(worker.Call(Proto<v1::FinishTaskRequest>(
        fmt::format("token: '{}' result {{ build {{ outcome: BUILD_OUTCOME_BUILT runnable: true "
                    "artifact: '{}' }} }}",
                    claim.assignment().token(), Digest("")))));
  }
}

void MoveAGigabyte(Rig& rig) {
  const auto produce = [](const ByteSink& sink) {
    std::mt19937_64 random(1);
    std::vector<std::uint64_t> words(1 << 17);
    for (int piece = 0; piece < 1024; ++piece) {
      std::ranges::generate(words, std::ref(random));
      RETURN_IF_ERROR(sink({reinterpret_cast<const char*>(words.data()), 1 << 20}));
    }
    return absl::OkStatus();
  };
  Hasher hasher;
  Must(produce([&](std::string_view piece) { return hasher.Add(piece), absl::OkStatus(); }));
  const std::string digest = hasher.Finish();
  rig.StartServer("two");
  const double up = SecondsOf([&] { Must(rig.Connect("two").UploadBlob(digest, produce, {})); });
  const double down = SecondsOf([&] {
    Must(rig.Connect("two").DownloadBlob(digest, [](auto) { return absl::OkStatus(); }, {}));
  });
  fmt::print("1 GiB of random bytes: up in {:.0f} s, down in {:.0f} s; a fresh server has {}\n", up,
             down, MemoryOf(rig.PidOf("two")));
}

int Main(const Strings& arguments) {
  const int tasks = arguments.empty() ? 10'000 : std::stoi(arguments[0]);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const rlimit files{8192, 8192};
  setrlimit(RLIMIT_NOFILE, &files);
  Rig rig;
  const double bare = BareQueueRate(rig);
  fmt::print("pgbench: {:.0f} claims and finishes a second\n", bare);
  rig.StartServer("one");
  // Its calls outlive this function.
  static Crowd& crowd = *new Crowd(rig.AddressOf("one"), rig.TokenFor(v1::ROLE_WORKER));
  const Connection farm = rig.Connect("one");
  Build(rig);
  for (const auto& [count, backing_up] :
       {std::pair(tasks, false), std::pair(10 * tasks, false), std::pair(tasks, true)}) {
    for (int i = 0; i < count / kRunsInAJob; ++i) Submit(farm, kRunsInAJob);
    const std::int64_t goal =
        crowd.finished + rig.Number("SELECT count(*) FROM tasks WHERE state = 'queued'");
    std::jthread backup([&](const std::stop_token& stop) {
      while (backing_up && Run({{"pg_dump", "--format=custom", "--compress=0", "--file=/dev/null",
                                 rig.postgres().ConnectionString()}},
                               stop)
                               .ok())
        continue;
    });
    const double rate = count / SecondsOf([&] {
                          for (crowd.Work(); crowd.finished < goal;)
                            absl::SleepFor(absl::Milliseconds(10));
                        });
    backup = {};
    fmt::print("{} tasks{}: {:.0f} a second, {:.2f} of pgbench's; the server has {}\n", count,
               backing_up ? " during a backup" : "", rate, rate / bare, MemoryOf(rig.PidOf("one")));
    while (crowd.started.try_acquire()) continue;
    if (backing_up) {
      std::jthread submitter;
      fmt::print("from submit to a task's start, on the idle farm: p95 {:.0f} ms\n", P95(100, [&] {
                   submitter = std::jthread([&] { Submit(farm, 1); });
                   crowd.started.acquire();
                 }));
    }
    crowd.Rest();
  }
  fmt::print("{} tasks succeeded in {} attempts\n",
             rig.Number("SELECT count(*) FROM tasks WHERE state = 'succeeded'"),
             rig.Number("SELECT count(*) FROM attempts"));
  crowd.Leave();
  MoveAGigabyte(rig);
  return 0;
}

}  // namespace

}  // namespace warpwatch

int main(int argc, char** argv) { return warpwatch::Main({argv + 1, argv + argc}); }
