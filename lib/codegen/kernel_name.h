// Turns mangled kernel names into names that can be shown, and matched between builds.
#pragma once

#include <string>
#include <vector>

namespace warpwatch {

// A program may load several specialisations of a kernel under one symbol. From the second on,
// their names end in " #2" and so on. `number` counts from 1.
std::string SpecialisationName(const std::string& symbol, std::size_t number);
// A mangled or readable name without that ending.
std::string SymbolOf(const std::string& name);

// The demangled name without the parts that change from build to build: the versions and archs in
// CUB's and Thrust's namespaces, and the hashes given to static and anonymous functions.
std::string ReadableName(const std::string& mangled);

// A readable name without its return type and parameters: "mc_paths<false>".
std::string ShortName(const std::string& readable);

// Whether a readable name is that of a kernel in the toolkit's own headers, such as CUB's.
bool IsToolkitKernel(const std::string& readable);

// The types of the parameters in a readable name, such as "float const*". A kernel with C linkage
// shows none.
std::vector<std::string> ParameterTypes(const std::string& readable);

}  // namespace warpwatch
