// Starters for projects whose own build system is not used.
#pragma once

#include <optional>

#include "lib/starter/starter.h"

namespace warpwatch {

// Compiles the CUDA files that compile_commands.json lists, with their own flags, into static
// libraries. No value if the folder and its build folders have no such file.
std::optional<Starter> StarterFromCompileCommands(const Project& project);

// Each .cu file with a main function becomes a program, linked with all the files that have none.
// If no file has a main function, each becomes a compile-only build. No value if there is no .cu
// file.
std::optional<Starter> StarterFromSources(const Project& project);

}  // namespace warpwatch
