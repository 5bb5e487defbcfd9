// Counts a kernel's instructions by kind.
#pragma once

#include <optional>
#include <string_view>

#include "lib/codegen/arch.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Decodes the machine code directly, so that every build gets a mix without running a disassembler.
// NVIDIA does not document the encoding; a test checks the result against nvdisasm. Returns nullopt
// for an arch outside sm_70 to sm_121.
std::optional<v1::InstructionMix> DecodeInstructionMix(std::string_view code, const Arch& arch);

// Whether the code may call a function in its own section. It is true for an unknown encoding.
bool MayCallWithinSection(std::string_view code, const Arch& arch);

// Adds one instruction of SASS text, for any arch.
void AddToMix(std::string_view instruction, v1::InstructionMix& mix);

}  // namespace warpwatch
