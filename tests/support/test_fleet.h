// Fleets and requests for tests of planning and queueing.
#pragma once

#include "tests/support/checks.h"
#include "warpwatch/v1/inventory.pb.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

// An online worker that builds. `more` is text for its Inventory.
inline v1::Worker TestWorker(const std::string& name, const Strings& toolkits,
                             const std::string& more = "") {
  v1::Worker worker;
  worker.set_name(name);
  worker.set_online(true);
  v1::Inventory& inventory = *worker.mutable_inventory() = Proto<v1::Inventory>(R"pb(
    platform { cpu: "x86_64" glibc: "2.36" os: "Debian" }
    build_slots: 1
    features: [
      "build-1",
      "host-compiler-1",
      "run-1",
      "build-2",
      "replay-1",
      "build-3",
      "build-4",
      "build-5",
      "focus-1",
      "jit-1"
    ])pb");
  inventory.MergeFrom(Proto<v1::Inventory>(more));
  for (const std::string& version : toolkits) {
    v1::Toolkit& toolkit = *inventory.add_toolkits() = Proto<v1::Toolkit>(R"pb(
      archs: [ "sm_80", "sm_90" ]
      host_compilers { name: "gcc 12" })pb");
    toolkit.set_version(version);
    toolkit.set_ptxas_version(version);
  }
  return worker;
}

inline constexpr char kH200[] = R"pb(
  gpus { model: "NVIDIA H200" uuid: "GPU-1" arch: "sm_90" }
  driver { version: "580.65.06" cuda_version: "13.0" })pb";

// For a suite with one build and one benchmark, both named "app".
inline v1::JobRequest TestRequest(const std::string& more) {
  return Proto<v1::JobRequest>(R"pb(
                                 suite {
                                   name: "suite"
                                   builds { name: "app" sources: "app.cu" }
                                   benchmarks { name: "app" build: "app" command: "./app" }
                                 })pb" +
                               more);
}

}  // namespace warpwatch
