#include "worker/tracer/tracer_plan.h"

#include <boost/describe.hpp>
#include <boost/json/src.hpp>

namespace warpwatch {

BOOST_DESCRIBE_STRUCT(QuickPlan, (),
                      (enabled, nvtx_range, profiler_range, first_launch, last_launch, last_process,
                       ends_when_quiet))
BOOST_DESCRIBE_STRUCT(ParameterPlan, (), (offset, bytes, is_pointer, points_to_const, element_type))
BOOST_DESCRIBE_STRUCT(GlobalPlan, (), (name, constant))
BOOST_DESCRIBE_STRUCT(BuildPlan, (), (variant, name, cubin, referee, globals))
BOOST_DESCRIBE_STRUCT(LaunchPlan, (),
                      (id, process, shape, ordinal, expected_ns, loads, compare_outputs,
                       always_referee))
BOOST_DESCRIBE_STRUCT(CapturePlan, (), (folder, tracker))
BOOST_DESCRIBE_STRUCT(KernelPlan, (),
                      (name, traced_name, parameters, globals, builds, launches, may_wait,
                       skip_idle_repeats, capture))
BOOST_DESCRIBE_STRUCT(TracerPlan, (),
                      (bands, quick, follows_modules, module_folder, kernels, seed,
                       max_wait_seconds))
BOOST_DESCRIBE_STRUCT(ElementReport, (), (index, value, expected))
BOOST_DESCRIBE_STRUCT(DifferenceReport, (),
                      (argument, global, type, elements, partial, largest_error, first))
BOOST_DESCRIBE_STRUCT(BuildReport, (),
                      (variant, load_ns, differences, unrepeatable, refereed, referee_differences,
                       referees_agree))
BOOST_DESCRIBE_STRUCT(LaunchReport, (),
                      (control_ns, builds, compared_outputs, changed_memory, control_differences))

std::string PlanToJson(const TracerPlan& plan) { return serialize(boost::json::value_from(plan)); }

std::optional<TracerPlan> PlanFromJson(const std::string& json) {
  try {
    return boost::json::value_to<TracerPlan>(boost::json::parse(json));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string ReportToJson(const LaunchReport& report) {
  return serialize(boost::json::value_from(report));
}

}  // namespace warpwatch
