#include "worker/replayer/instance.h"

#include "worker/tracer/driver_api.h"

namespace warpwatch {
namespace {

// A GPU may lack an attribute. If one that matters cannot be set, the launch is rejected.
void CopyAttributes(CUfunction from, CUfunction to) {
  for (const CUfunction_attribute attribute : kSettableAttributes) {
    int wanted = 0;
    int present = 0;
    if (Cuda().get_attribute(&wanted, attribute, from) == CUDA_SUCCESS &&
        Cuda().get_attribute(&present, attribute, to) == CUDA_SUCCESS && wanted != present)
      Cuda().set_attribute(to, attribute, wanted);
  }
}

Region GlobalIn(CUmodule module, const std::string& name) {
  Region global{.kind = Region::Kind::kGlobal, .global = name};
  if (Cuda().get_global(&global.address, &global.bytes, module, name.c_str()) != CUDA_SUCCESS)
    throw ReplayError{Obstacle::kOtherLayout};
  return global;
}

}  // namespace

Control::Control(const CapturedLaunch& launch, const KernelPlan& kernel, CUfunc_cache cache_config)
    : kernel_(kernel),
      cache_config_(cache_config),
      instance_{.function = launch.function(), .suspect = {kernel.builds[0].variant}} {
  CUmodule module = nullptr;
  if (Cuda().get_module(&module, instance_.function) != CUDA_SUCCESS) {
    Check(Cuda().function_of_kernel(&instance_.function,
                                    reinterpret_cast<CUkernel>(launch.function())));
    Check(Cuda().get_module(&module, instance_.function));
  }
  for (const GlobalPlan& global : kernel.globals) globals_.push_back(GlobalIn(module, global.name));
}

Instance Control::Imitate(const BuildPlan& build, CUmodule module, bool is_referee) const {
  Instance instance{.suspect = {build.variant, is_referee}};
  Check(Cuda().get_function(&instance.function, module, build.name.c_str()));
  CopyAttributes(instance_.function, instance.function);
  if (cache_config_ != CU_FUNC_CACHE_PREFER_NONE)
    Check(Cuda().set_cache_config(instance.function, cache_config_));
  for (std::size_t i = 0; i < globals_.size(); ++i) {
    if (build.globals[i].empty()) continue;
    const Region own = GlobalIn(module, build.globals[i]);
    if (own.bytes != globals_[i].bytes) throw ReplayError{Obstacle::kOtherLayout};
    const Transfer inward{own.address, globals_[i].address, own.bytes};
    if (kernel_.globals[i].constant) {
      instance.constants_in.push_back(inward);
    } else {
      instance.variables_in.push_back(inward);
      instance.variables_out.push_back({inward.from, inward.to, inward.bytes});
    }
  }
  return instance;
}

}  // namespace warpwatch
