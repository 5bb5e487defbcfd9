// A launch that the program is about to make. It is valid until that call's entry callback returns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/tracer/collector.h"

namespace warpwatch {

class CapturedLaunch {
 public:
  // No value if the call launches no kernel.
  static std::optional<CapturedLaunch> Of(const ApiCall& call);

  Shape shape() const { return ShapeOf(config_); }
  CUstream stream() const { return config_.hStream; }
  const std::vector<CUlaunchAttribute>& attributes() const { return attributes_; }
  // It may be a CUkernel.
  CUfunction function() const { return function_; }

  // Empty if the launch lacks that argument.
  std::string_view Argument(std::size_t position, const ParameterPlan& parameter) const;

  // Equal for launches that would do the same to the same memory.
  std::string Signature(const std::vector<ParameterPlan>& parameters) const;

  // Launches `function` with the same shape, attributes and arguments.
  CUresult LaunchWith(CUfunction function) const;

  bool CanBeSkipped() const { return replaceable_ != nullptr; }
  // Makes the program's call launch one thread of `nothing` instead.
  void Skip(CUfunction nothing) const;

 private:
  template <class Parameters>
  void CopyCall(const Parameters& call);

  CUfunction function_ = nullptr;
  CUlaunchConfig config_{};
  std::vector<CUlaunchAttribute> attributes_;
  void** arguments_ = nullptr;
  void** extra_ = nullptr;
  // The driver reads a plain launch's parameters from here after the callback.
  cuLaunchKernel_params* replaceable_ = nullptr;
};

}  // namespace warpwatch
