// A manifest that `warpwatch init` proposes, and its text.
#pragma once

#include "lib/starter/project.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

struct StarterProgram {
  // Its path from the root.
  std::string path;
  // If this is set, its benchmark is written as a comment.
  std::string why_left_out;
};

struct StarterBuild {
  v1::Build build;
  // The folder in which its programs run, from the root.
  fs::path folder;
  std::vector<StarterProgram> programs;
  // If this is set, the build is written as a comment.
  std::string why_left_out;
};

struct Starter {
  // "CMake".
  std::string system;
  SuiteExtent extent;
  std::vector<StarterBuild> builds;
};

// The ways in which the project may build, the most likely first. `targets` are for the build
// system.
absl::StatusOr<std::vector<Starter>> ProposeStarters(const Project& project,
                                                     const Strings& targets);

// The name of each program's benchmark, by the program's path.
std::map<std::string, std::string> BenchmarkNames(const Starter& starter);

std::string ManifestText(const std::string& name, const Starter& starter);

}  // namespace warpwatch
