#pragma once

#include "tests/support/rig.h"
#include "tests/support/test_farm.h"

namespace warpwatch {

// Its commands go to the rig's server "one", as an administrator. No local farm is started.
class RigTest : public FarmTest {
 protected:
  explicit RigTest(Strings arguments = {}) : FarmTest(DatabaseOrigin::kFresh) {
    arguments.insert(arguments.end(), {"--web", web_.substr(web_.rfind('/') + 1)});
    rig_.StartServer("one", arguments);
    environment_["WARPWATCH_SERVER"] = rig_.AddressOf("one");
    environment_["WARPWATCH_TOKEN"] = rig_.TokenFor(v1::ROLE_ADMINISTRATOR);
  }

  // It builds with 12.6, and runs.
  void AddWorker(const std::string& name, Strings arguments = {}) {
    arguments.insert(arguments.end(), {"--build-slots", "1"});
    rig_.StartWorker(name, rig_.AddressOf("one"), arguments,
                     {{"WARPWATCH_TOOLKITS", TestToolkit("12.6")}});
  }

  // A suite in "s" whose one benchmark is this command. Its build takes next to no time.
  void WriteSuite(const std::string& command, const std::string& more = "") const {
    Write("s/k.cu", "__global__ void k() {}");
    Write(
        "s/warpwatch.toml",
        fmt::format(
            "name = 's'\n[[build]]\nname = 'b'\ncommand = 'nvcc -cubin k.cu'\noutputs = 'k.cubin'\n"
            "[[benchmark]]\nname = 'b'\ncommand = '''{}\necho recording 12.6-plain'''\n{}",
            command, more));
  }

  template <class Message>
  Message Json(Strings arguments) const {
    arguments.insert(arguments.end(), {"--format", "json"});
    return Warpwatch(arguments).As<Message>();
  }

  Rig rig_;
  const std::string web_ = fmt::format("http://127.0.0.1:{}", FreePort());
};

}  // namespace warpwatch
