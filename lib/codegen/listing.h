// Kernels' instructions as text, from a disassembly or from PTX.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "warpwatch/v1/code.pb.h"

namespace warpwatch {

using Listing = google::protobuf::RepeatedPtrField<v1::Instruction>;
// Each kernel's listing, by its mangled name.
using Listings = std::map<std::string, Listing>;

// Returns the display name of a source file, or an empty string if the file is not the user's own.
// Code inlined from a file that is not the user's is attributed to the line that called it.
using SourceNamer = std::function<std::string(const std::string& path)>;

// ReadSass takes the output of `nvdisasm --print-code --print-line-info-inline`.
Listings ReadSass(std::string_view text, const SourceNamer& name_of);
Listings ReadPtx(std::string_view text, const SourceNamer& name_of);

// "LDG.E.64" or "ld.global.f32"; empty for a label.
std::string OpcodeOf(const std::string& instruction);

}  // namespace warpwatch
