// The axes along which one variant differs from another.
//
// Each axis is described once, here. The command line, planning, sweeps, the history, `explain` and
// bundles all read this table. CONTRIBUTING.md says how to add a row.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "warpwatch/v1/comparison.pb.h"
#include "warpwatch/v1/history.pb.h"
#include "warpwatch/v1/investigation_service.pb.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

enum class AxisId {
  kSource,
  kToolkit,
  kPtxas,
  kLibraries,
  kFlags,
  kHostCompiler,
  kEnvironment,
  kDriver
};

// The versions that the fleet offers for an axis. They have an order, so they can be bisected.
enum class Catalog { kNone, kToolkits, kHostCompilers, kDrivers };

// What a change along an axis can change.
enum class Reach {
  // The build. If two builds have the same machine code and libraries, they take the same time.
  kDeviceCode,
  // The build, host code included.
  kProgram,
  // Only the run, so variants that differ in nothing else share a build.
  kRun,
};

struct Axis {
  AxisId id;
  // In Difference.what and Explanation.axis. It is stored, so it never changes.
  std::string name;

  // Its option, the option's placeholder, and its help in `submit` and in `sweep add`. An axis with
  // no `sweep_help` cannot be swept.
  std::string option;
  std::string placeholder;
  std::string help;
  std::string sweep_help;
  // What precedes a value in a variant's label: "gcc " gives "gcc 12".
  std::string label_prefix;

  Catalog catalog = Catalog::kNone;
  Reach reach = Reach::kProgram;
  // Whether a variant that sets no value takes the value from its toolkit.
  bool follows_toolkit = false;
  // The stage that `explain` blames for it. The toolkit has several, which are told apart later.
  v1::Stage stage = v1::STAGE_UNSPECIFIED;
  // Of two axes that explain a regression equally well, the one with the lower rank is blamed.
  int blame_rank = 0;

  // Its field numbers in JobRequest, Variant and Entry. The last is 0 if the history lacks it.
  int request_field = 0;
  int variant_field = 0;
  int entry_field = 0;
  // The exact value that one side of a comparison was built or run with; empty if it is unknown.
  std::string (*used)(const v1::BuildSpec& spec, const v1::Side& side) = nullptr;

  // For an axis whose files a bundle's reader must supply: an example path, up to the version.
  std::string example_path;

  bool has_versions() const { return catalog != Catalog::kNone; }
  bool decides_compilers() const { return id != AxisId::kSource && reach != Reach::kRun; }
  bool can_be_swept() const { return !sweep_help.empty(); }
};

// In the order of a label's words. A job's variants vary fastest along the last.
std::span<const Axis> Axes();
const Axis& AxisOf(AxisId id);
// Null if no axis has that name.
const Axis* FindAxis(std::string_view name);

// "gcc 12.2.0 (Debian 12.2.0-14)" gives "12.2.0".
std::string GccVersion(std::string_view host_compiler_name);

}  // namespace warpwatch
