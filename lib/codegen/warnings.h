// Reads the warnings of nvcc, ptxas, nvlink and GCC from a log.
#pragma once

#include <string>
#include <string_view>

#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Adds each warning that `warnings` lacks. Warnings that differ only in place or numbers are one.
// Those about spills and stacks are left out, since they are read as figures.
void AddWarnings(std::string_view log, v1::Warnings& warnings);

// The candidate's warnings that the base lacks.
Strings NewWarnings(const v1::Warnings& base, const v1::Warnings& candidate);

}  // namespace warpwatch
