// Which worker can take which task.
//
// A slot offers a set of capabilities and a task needs a set; the task fits if its set is within
// the slot's. Capabilities are phrases such as "toolkit 12.6.85", so that a missing one can be
// shown to the user. Queued tasks hold them, so their wording is stored data and must not change.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lib/text/text.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

using Fleet = std::vector<v1::Worker>;

// The feature of a worker that sets CC and CXX for a build with BuildSpec.pins_host_compiler.
inline constexpr char kHostCompilerFeature[] = "host-compiler-1";
inline constexpr char kOwnArchsFeature[] = "own-archs-1";

// The features of a worker that can follow Effort.focus, and of one that has Nsight Compute.
inline constexpr char kFocusFeature[] = "focus-1";
inline constexpr char kProfilerFeature[] = "profiler";

// The first BuildSpec.recipe that knows BuildSpec.settings, and whose artifacts can be reassembled.
inline constexpr std::uint32_t kRecipeWithSettings = 4;
// The first that takes a benchmark with no build.
inline constexpr std::uint32_t kRecipeWithNoBuild = 4;
// The worker applies RunVariant.jit and RunVariant.environment.
inline constexpr char kJitFeature[] = "jit-1";

// What a run needs to give its program the compilers of that specification.
Strings CompilerNeeds(const v1::BuildSpec& spec);
// Whether the name is neither a path nor that of a file in the request.
bool IsOfferedEnvironment(const std::string& name, const v1::JobRequest& request);
std::string EnvironmentNeed(const std::string& name);

// The feature of a worker that can follow a BuildSpec.recipe.
std::string RecipeFeature(std::uint32_t recipe);

Strings BuildOffers(const v1::Inventory& inventory);
Strings BuildNeeds(const v1::BuildSpec& spec);

// The versions of a worker's drivers. The machine's own comes first.
Strings DriversOf(const v1::Inventory& inventory);
Strings RunOffers(const v1::Inventory& inventory, const v1::Gpu& gpu);

// A run's needs are gathered from these. An empty argument adds no need.
Strings SelectorNeeds(const v1::JobRequest& request);
Strings GpuNeeds(const std::string& words_of_model, const std::string& arch);
std::string FeatureNeed(const std::string& feature);
std::string ModelNeed(const std::string& model);
std::string CpuNeed(const std::string& cpu);
std::string DriverNeed(int cuda_major);
std::string DriverVersionNeed(const std::string& version);
Strings ProgramNeeds(const v1::BuildResult& build);

bool Satisfies(const Strings& offers, const Strings& needs);

// Whether `need` is one that ProgramNeeds can return.
bool IsProgramNeed(const std::string& need);

// A phrase such as "is offline", or empty if the worker takes tasks. With a `gpu_uuid`, that GPU
// must be in service too.
std::string WhyUnavailable(const v1::Worker& worker, const std::string& gpu_uuid);

// Empty if an online worker can take the task. Otherwise what the nearest one lacks, and what the
// fleet has instead.
std::string WhyStuck(const Fleet& fleet, bool is_run, const Strings& needs);

}  // namespace warpwatch
