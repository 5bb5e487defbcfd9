// Usage: load [TASKS]
//
// Measures the queue's throughput. 1,000 simulated workers, each with its own connection and GPU,
// claim runs from a real server and report a result immediately. The benchmark needs pgbench, and
// a limit on open files of at least twice the number of workers.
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
constexpr int kRunsPerJob = 500;

using Stub = v1::WorkerService::Stub;

class SimulatedFleet {
 public:
  SimulatedFleet(const std::string& address, std::string token) : token_(std::move(token)) {
    *result_.mutable_run() = TestRun({{256, 20, 300}}, {{256, 20, 300}});
    // Without this, all of the channels would share one connection.
    grpc::ChannelArguments channel_arguments;
    channel_arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    for (int i = 0; i < kWorkers; ++i) {
      const auto channel =
          grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), channel_arguments);
      Worker& worker = workers_.emplace_back();
      worker.stub = v1::WorkerService::NewStub(channel);
      worker.claim = Proto<v1::ClaimTaskRequest>(
          fmt::format("worker {{ name: 'w{0}' session: 's' }} gpu_uuid: 'GPU-{0}'", i));
      v1::RegisterWorkerRequest request;
      *request.mutable_worker() = worker.claim.worker();
      *request.mutable_inventory() = TestWorker("", {"12.4.131", "12.6.85"}, kH200).inventory();
      request.mutable_inventory()->mutable_gpus(0)->set_uuid(worker.claim.gpu_uuid());
      Must(Connection(address, token_).Call(request));
    }
    heartbeat_thread_ = std::jthread(std::bind_front(&SimulatedFleet::SendHeartbeats, this));
  }

  // Every worker claims and finishes tasks in a loop, until StopClaiming.
  void StartClaiming() {
    keep_claiming_ = true;
    for (Worker& worker : workers_) Claim(worker);
  }

  // Returns when every worker's current claim has been answered.
  void StopClaiming() {
    keep_claiming_ = false;
    Await("the slots", [&] { return busy_workers_ == 0; });
  }

  void StopHeartbeats() { heartbeat_thread_ = {}; }

  std::atomic<std::int64_t> finished = 0;
  // Released once for each task that a worker receives.
  std::counting_semaphore<> started{0};

 private:
  struct Worker {
    std::unique_ptr<Stub> stub;
    v1::ClaimTaskRequest claim;
  };

  // Makes an asynchronous call. `start` invokes the RPC's method on the stub.
  template <class Response, class Request, class Start, class OnResponse>
  void Send(Worker& worker, Request request, Start start, OnResponse on_response) {
    struct Call {
      grpc::ClientContext context;
      Request request;
      Response response;
    };
    const auto call = std::make_shared<Call>();
    call->request = std::move(request);
    call->context.AddMetadata("authorization", "Bearer " + token_);
    start(worker.stub->async(), &call->context, &call->request, &call->response,
          std::function<void(grpc::Status)>([call, on_response](const grpc::Status& status) {
            if (!status.ok()) fmt::print(stderr, "{}\n", status.error_message());
            on_response(call->response);
          }));
  }

  // The workers' heartbeats are spread evenly over the interval that the server asks for.
  void SendHeartbeats(const std::stop_token& stop) {
    for (std::size_t i = 0; !stop.stop_requested(); ++i) {
      Worker& worker = workers_[i % kWorkers];
      v1::HeartbeatRequest request;
      *request.mutable_worker() = worker.claim.worker();
      Send<v1::HeartbeatResponse>(
          worker, request, [](auto* stub, const auto&... rest) { stub->Heartbeat(rest...); },
          [this](const auto& response) {
            heartbeat_seconds_ = std::max(1.0, response.interval_seconds());
          });
      absl::SleepFor(absl::Seconds(heartbeat_seconds_.load()) / kWorkers);
    }
  }

  // The next claim starts before this one is counted as over, so that `busy_workers_` stays
  // positive.
  void ClaimAgain(Worker& worker) {
    Claim(worker);
    --busy_workers_;
  }

  void Claim(Worker& worker) {
    if (!keep_claiming_) return;
    ++busy_workers_;
    Send<v1::ClaimTaskResponse>(
        worker, worker.claim, [](auto* stub, const auto&... rest) { stub->ClaimTask(rest...); },
        [this, &worker](const auto& response) {
          if (!response.has_assignment()) {
            ClaimAgain(worker);
            return;
          }
          started.release();
          v1::FinishTaskRequest report;
          report.set_token(response.assignment().token());
          *report.mutable_result() = result_;
          Send<v1::FinishTaskResponse>(
              worker, report, [](auto* stub, const auto&... rest) { stub->FinishTask(rest...); },
              [this, &worker](const auto&) {
                ++finished;
                ClaimAgain(worker);
              });
        });
  }

  const std::string token_;
  v1::TaskResult result_;
  std::deque<Worker> workers_;
  std::atomic<bool> keep_claiming_ = false;
  std::atomic<int> busy_workers_ = 0;
  std::atomic<double> heartbeat_seconds_ = 5;
  std::jthread heartbeat_thread_;
};

// Returns the tasks per second that pgbench reaches on a minimal queue table, with the best of
// several client counts. This is the baseline for the server's rate.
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
  double current_kb = 0;
  double peak_kb = 0;
  RE2::PartialMatch(Must(ReadFile(fmt::format("/proc/{}/status", pid))),
                    R"((?s)VmHWM:\s*(\d+).*VmRSS:\s*(\d+))", &peak_kb, &current_kb);
  return fmt::format("{:.0f} MB, at most {:.0f} MB", current_kb / 1000, peak_kb / 1000);
}

void Submit(const Connection& farm, int runs) {
  v1::SubmitJobRequest request;
  v1::JobRequest& job = *request.mutable_request();
  job = TestRequest("toolkits: ['12.4', '12.6']");
  job.set_snapshot(Digest(""));
  job.set_samples_only(runs > 1);
  for (int i = 1; i < runs; ++i) {
    v1::Benchmark& benchmark = *job.mutable_suite()->add_benchmarks();
    benchmark = job.suite().benchmarks(0);
    benchmark.set_name(std::to_string(i));
  }
  Must(farm.Call(request));
}

// Completes the two builds that all jobs share, so that every later task is a run.
void FinishSharedBuilds(Rig& rig) {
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

void TimeGigabyteTransfer(Rig& rig) {
  const auto produce = [](const ByteSink& sink) {
    std::mt19937_64 random(1);
    constexpr std::size_t kMebibyte = 1 << 20;
    std::vector<std::uint64_t> words(kMebibyte / sizeof(std::uint64_t));
    for (int piece = 0; piece < 1024; ++piece) {
      std::ranges::generate(words, std::ref(random));
      RETURN_IF_ERROR(sink({reinterpret_cast<const char*>(words.data()), kMebibyte}));
    }
    return absl::OkStatus();
  };
  Hasher hasher;
  Must(produce([&](std::string_view piece) {
    hasher.Add(piece);
    return absl::OkStatus();
  }));
  const std::string digest = hasher.Finish();
  rig.StartServer("two");
  const double up = SecondsOf([&] { Must(rig.Connect("two").UploadBlob(digest, produce, {})); });
  const double down = SecondsOf([&] {
    Must(rig.Connect("two").DownloadBlob(digest, [](auto) { return absl::OkStatus(); }, {}));
  });
  fmt::print("1 GiB of random bytes: up in {:.0f} s, down in {:.0f} s; a fresh server has {}\n", up,
             down, MemoryOf(rig.PidOf("two")));
}

void BackUpRepeatedly(const Rig& rig, const std::stop_token& stop) {
  const Command dump{{"pg_dump", "--format=custom", "--compress=0", "--file=/dev/null",
                      rig.postgres().ConnectionString()}};
  while (Run(dump, stop).ok()) continue;
}

int Main(const Strings& arguments) {
  const int tasks = arguments.empty() ? 10'000 : std::stoi(arguments[0]);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const rlimit files{8192, 8192};
  setrlimit(RLIMIT_NOFILE, &files);
  Rig rig(DatabaseOrigin::kFresh);
  const double bare_rate = BareQueueRate(rig);
  fmt::print("pgbench: {:.0f} claims and finishes a second\n", bare_rate);
  rig.StartServer("one");
  // The fleet is never destroyed, because its asynchronous calls outlive this function.
  static SimulatedFleet& fleet =
      *new SimulatedFleet(rig.AddressOf("one"), rig.TokenFor(v1::ROLE_WORKER));
  const Connection farm = rig.Connect("one");
  FinishSharedBuilds(rig);
  for (const auto& [count, backing_up] :
       {std::pair(tasks, false), std::pair(10 * tasks, false), std::pair(tasks, true)}) {
    for (int i = 0; i < count / kRunsPerJob; ++i) Submit(farm, kRunsPerJob);
    const std::int64_t goal =
        fleet.finished + rig.Number("SELECT count(*) FROM tasks WHERE state = 'queued'");
    std::jthread backup;
    if (backing_up)
      backup = std::jthread([&](const std::stop_token& stop) { BackUpRepeatedly(rig, stop); });
    const double seconds = SecondsOf([&] {
      fleet.StartClaiming();
      while (fleet.finished < goal) absl::SleepFor(absl::Milliseconds(10));
    });
    const double rate = count / seconds;
    backup = {};
    fmt::print("{} tasks{}: {:.0f} a second, {:.2f} of pgbench's; the server has {}\n", count,
               backing_up ? " during a backup" : "", rate, rate / bare_rate,
               MemoryOf(rig.PidOf("one")));
    // Reset the semaphore to zero.
    while (fleet.started.try_acquire()) continue;
    if (backing_up) {
      // This is the last round, so measure the latency while the idle workers are still claiming.
      std::jthread submitter;
      const double latency = P95Milliseconds(100, [&] {
        submitter = std::jthread([&] { Submit(farm, 1); });
        fleet.started.acquire();
      });
      fmt::print("from submit to a task's start, on the idle farm: p95 {:.0f} ms\n", latency);
    }
    fleet.StopClaiming();
  }
  fmt::print("{} tasks succeeded in {} attempts\n",
             rig.Number("SELECT count(*) FROM tasks WHERE state = 'succeeded'"),
             rig.Number("SELECT count(*) FROM attempts"));
  fleet.StopHeartbeats();
  TimeGigabyteTransfer(rig);
  return 0;
}

}  // namespace

}  // namespace warpwatch

int main(int argc, char** argv) { return warpwatch::Main({argv + 1, argv + argc}); }
