#include "lib/variants/axes.h"

#include <algorithm>
#include <vector>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

std::vector<Axis> MakeAxes() {
  using Request = v1::JobRequest;
  using Spec = v1::BuildSpec;
  return {
      {
          .id = AxisId::kSource,
          .name = "source",
          .option = "--rev",
          .placeholder = "REVISIONS",
          .help = "Git revisions to compare; . is the working tree",
          .stage = v1::STAGE_SOURCE,
          .blame_rank = 7,
          .request_field = Request::kRevisionsFieldNumber,
          .variant_field = v1::Variant::kRevisionFieldNumber,
          .entry_field = v1::Entry::kSourceFieldNumber,
          .used = [](const Spec&, const v1::Side& side) { return side.revision(); },
      },
      {
          .id = AxisId::kToolkit,
          .name = "toolkit",
          .option = "--toolkit",
          .placeholder = "VERSIONS",
          .help = "CUDA toolkits; the first is the base (default: the two newest)",
          .sweep_help = "CUDA toolkits: versions, newest, newest:3 or all (default: all)",
          .catalog = Catalog::kToolkits,
          .reach = Reach::kDeviceCode,
          .blame_rank = 1,
          .request_field = Request::kToolkitsFieldNumber,
          .variant_field = v1::Variant::kToolkitFieldNumber,
          .entry_field = v1::Entry::kToolkitFieldNumber,
          .used = [](const Spec& spec, const v1::Side&) { return spec.toolkit(); },
      },
      {
          .id = AxisId::kPtxas,
          .name = "ptxas",
          .option = "--ptxas",
          .placeholder = "VERSIONS",
          .help = "Use these toolkits' ptxas in place of each toolkit's own",
          .label_prefix = "ptxas ",
          .catalog = Catalog::kToolkits,
          .reach = Reach::kDeviceCode,
          .follows_toolkit = true,
          .stage = v1::STAGE_PTXAS,
          .blame_rank = 3,
          .request_field = Request::kPtxasToolkitsFieldNumber,
          .variant_field = v1::Variant::kPtxasToolkitFieldNumber,
          .used = [](const Spec& spec, const v1::Side&) { return spec.ptxas_version(); },
          .example_path = "/path/to/cuda-",
      },
      {
          .id = AxisId::kLibraries,
          .name = "libraries",
          .option = "--libraries-from",
          .placeholder = "VERSION",
          .help = "Link with this toolkit's libraries, such as cuFFT",
          .label_prefix = "libraries ",
          .catalog = Catalog::kToolkits,
          .reach = Reach::kDeviceCode,
          .follows_toolkit = true,
          .stage = v1::STAGE_LIBRARY,
          .blame_rank = 4,
          .request_field = Request::kLibraryToolkitFieldNumber,
          .variant_field = v1::Variant::kLibraryToolkitFieldNumber,
          .used =
              [](const Spec& spec, const v1::Side&) {
                return spec.library_toolkit().empty() ? spec.toolkit() : spec.library_toolkit();
              },
          .example_path = "/path/to/cuda-",
      },
      {
          .id = AxisId::kFlags,
          .name = "flags",
          .option = "--flags",
          .placeholder = "FLAGS",
          .help = "nvcc flags; repeat the option to compare sets of flags",
          .sweep_help = "nvcc flags; repeat the option for a lane with each set",
          .stage = v1::STAGE_FLAGS,
          .blame_rank = 6,
          .request_field = Request::kFlagSetsFieldNumber,
          .variant_field = v1::Variant::kFlagsFieldNumber,
          .entry_field = v1::Entry::kFlagsFieldNumber,
          .used = [](const Spec& spec, const v1::Side&) -> std::string {
            if (spec.flags().empty()) return "none";
            return ShellJoin({spec.flags().begin(), spec.flags().end()});
          },
      },
      {
          .id = AxisId::kHostCompiler,
          .name = "host compiler",
          .option = "--host-compiler",
          .placeholder = "VERSIONS",
          .help = "GCC versions, such as 11,12 (default: one that all toolkits accept)",
          .sweep_help = "GCC versions or all (default: one that all toolkits accept)",
          .label_prefix = "gcc ",
          .catalog = Catalog::kHostCompilers,
          .stage = v1::STAGE_HOST_COMPILER,
          .blame_rank = 5,
          .request_field = Request::kHostCompilersFieldNumber,
          .variant_field = v1::Variant::kHostCompilerFieldNumber,
          .entry_field = v1::Entry::kHostCompilerFieldNumber,
          .used = [](const Spec& spec, const v1::Side&) { return spec.host_compiler(); },
          .example_path = "/path/to/g++-",
      },
      {
          .id = AxisId::kEnvironment,
          .name = "environment",
          .option = "--environment",
          .placeholder = "NAMES",
          .help = "Python environments: folders, requirements or conda files, or a worker's",
          .sweep_help = "Python environments, as for submit",
          .reach = Reach::kRun,
          .stage = v1::STAGE_ENVIRONMENT,
          .blame_rank = 8,
          .request_field = Request::kEnvironmentsFieldNumber,
          .variant_field = v1::Variant::kEnvironmentFieldNumber,
          .entry_field = v1::Entry::kEnvironmentFieldNumber,
          .used = [](const Spec&, const v1::Side& side) { return side.environment(); },
          .example_path = "/path/to/",
      },
      {
          .id = AxisId::kDriver,
          .name = "driver",
          .option = "--driver",
          .placeholder = "VERSIONS",
          .help = "Run with this driver, or compare several",
          .sweep_help = "Driver versions or all (default: each GPU model's newest)",
          .label_prefix = "driver ",
          .catalog = Catalog::kDrivers,
          .reach = Reach::kRun,
          .stage = v1::STAGE_DRIVER,
          .blame_rank = 2,
          .request_field = Request::kDriversFieldNumber,
          .variant_field = v1::Variant::kDriverFieldNumber,
          .entry_field = v1::Entry::kDriverFieldNumber,
          .used = [](const Spec&, const v1::Side& side) { return side.driver(); },
          .example_path = "/path/to/compat-",
      },
  };
}

}  // namespace

std::span<const Axis> Axes() {
  static const std::vector<Axis> kAxes = MakeAxes();
  return kAxes;
}

const Axis& AxisOf(AxisId id) { return *std::ranges::find(Axes(), id, &Axis::id); }

const Axis* FindAxis(std::string_view name) {
  const auto axis = std::ranges::find(Axes(), name, &Axis::name);
  return axis == Axes().end() ? nullptr : &*axis;
}

std::string GccVersion(std::string_view host_compiler_name) {
  const Strings words = Split(host_compiler_name, " ");
  return words.size() < 2 ? "" : words[1];
}

}  // namespace warpwatch
