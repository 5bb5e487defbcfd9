// Follows the modules that a program loads. It saves their code, and tells apart kernels of one
// name that are in different modules, as a JIT compiler's specialisations are.
//
// A module that is loaded from a plain cubin or from PTX has a tag, which is a hash of that image.
// Its kernels are traced as NAME@TAG.
#pragma once

#include <set>
#include <unordered_map>

#include "worker/tracer/collector.h"
#include "worker/tracer/recorder.h"

namespace warpwatch {

// It must come before the collectors that ask it for names.
class Modules : public Collector {
 public:
  // If the plan does not follow modules, every kernel is traced under its own name.
  Modules(const TracerPlan& plan, Recorder& recorder) : plan_(plan), recorder_(recorder) {}

  bool Wants(bool is_driver, std::string_view function) const override;
  void OnEnter(const ApiCall& call) override;
  void OnExit(const ApiCall& call, int error) override;
  void OnModule(std::string_view cubin) override;

  // The traced name of the kernel that the call launches, or "" if it is unknown.
  std::string NameOf(const ApiCall& launch);
  // It may be asked only once for each record.
  std::string NameOf(const KernelRecord& kernel);

 private:
  // Returns the hash of the bytes, which is also the name of their file.
  std::string Save(std::string_view bytes) const;
  // Empty if the image is of another kind, such as a fat binary.
  std::string TagOfImage(const ApiCall& load);
  void OnLaunch(const ApiCall& call);

  const TracerPlan& plan_;
  Recorder& recorder_;

  std::mutex mutex_;
  // By the handle of a module, library, function or kernel.
  std::unordered_map<const void*, std::string> tags_;
  // By the correlation ID of a launch whose record has yet to come.
  std::unordered_map<std::uint32_t, std::string> launched_;
  // The traced names that have been launched, by the kernel's own name and then by its block's size
  // and dynamic shared memory. Unlike the grid, those belong to a specialisation.
  std::map<std::string, std::map<std::pair<unsigned, unsigned>, std::set<std::string>>>
      traced_names_;
  std::set<std::string> reported_;
};

}  // namespace warpwatch
