// A real local farm in a temporary folder, used through the command line as a person would.
#pragma once

#include <google/protobuf/util/json_util.h>

#include <list>

#include <functional>
#include "client/local/service.h"
#include "tests/support/checks.h"
#include "tests/support/database_template.h"
#include "warpwatch/v1/cli.pb.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// The program that has recorded traces.
inline const std::string kPaths = SourceFile("tests/fixtures/paths/paths.cu");
inline const std::string kOvershoot = SourceFile("tests/fixtures/overshoot/overshoot.cu");

// "12.0", "12.1", "12.4", "12.6" or "13.0".
fs::path TestToolkit(const std::string& version);
// The path of a host compiler that all of those toolkits accept.
std::string TestHostCompiler();

struct Printed {
  int status = 0;
  std::string out;
  std::string err;

  template <class Message>
  Message As() const {
    Message message;
    if (!google::protobuf::util::JsonStringToMessage(out, &message).ok()) {
      throw std::runtime_error("not the expected JSON: " + out + err);
    }
    return message;
  }
};

// A report with the exit status that came with it.
struct Submitted {
  v1::GetReportResponse report;
  int status = 0;

  // Each ends the test unless there is exactly one.
  const v1::Comparison& Of(const std::string& benchmark, const std::string& candidate) const;
  const v1::KernelComparison& Kernel(const std::string& candidate, const std::string& name) const;
};

class FarmTest : public testing::Test {
 protected:
  explicit FarmTest(DatabaseOrigin origin = DatabaseOrigin::kTemplate);
  ~FarmTest() override;

  // Writes a file in the test's own folder, where commands run.
  fs::path Write(const std::string& name, const std::string& bytes) const;

  Printed Shell(const std::string& script) const;
  Printed Warpwatch(const Strings& arguments) const;
  Submitted Submit(Strings arguments) const;
  v1::GetReportResponse Show(const std::string& job) const;
  v1::FarmStatus Status() const;

  // Adds a worker with a replayed GPU, which builds nothing, and returns when it is online.
  const Service& AddGpuWorker(const std::string& name, const Environment& changes = {},
                              const Strings& arguments = {});

  const ScratchFolder folder_ = FolderWith();
  fs::path home_ = folder_.path() / "home";
  Environment environment_ = InheritedEnvironment();

 private:
  std::list<Service> workers_;
};

}  // namespace warpwatch
