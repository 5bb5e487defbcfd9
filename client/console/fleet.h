// Renders workers and toolkits as tables for the terminal.
#pragma once

#include <string>

#include "warpwatch/v1/cli.pb.h"

namespace warpwatch {

std::string RenderWorkers(const google::protobuf::RepeatedPtrField<v1::Worker>& workers);
std::string RenderToolkits(const v1::ToolkitList& list);

}  // namespace warpwatch
