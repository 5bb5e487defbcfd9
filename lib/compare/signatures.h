// Recognises a kernel whose parameters or template arguments have changed.
#pragma once

#include <map>
#include <string>

#include "lib/text/text.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// A kernel's qualified name alone: "void ns::k<4>(float*) [a.cu]" gives "ns::k".
std::string FunctionName(const std::string& kernel);

// A kernel's name without the file that tells it from others: "k(float*) [a.cu]" gives "k(float*)".
std::string WithoutFile(const std::string& kernel);

// Maps a kernel's old name to its new name.
using Renames = std::map<std::string, std::string>;

// Finds which of the kernels that only the base has, `removed`, are among the kernels that only the
// candidate has, `added`. Two kernels match if they have the same FunctionName, and either
//
// - no other has the same template arguments as they do, or
// - as many of that name remain on each side, and each one has a single most similar counterpart.
//
// Anything else is ambiguous, and stays unmatched.
Renames MatchSignatures(const Strings& removed, const Strings& added);

// Records the row's name in the base, and adds the finding that says what changed.
void SetBaseName(const std::string& base_name, v1::KernelComparison& row);

}  // namespace warpwatch
