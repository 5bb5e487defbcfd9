// Draws the history's series in a terminal.
#pragma once

#include <string>

#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

// "paths on NVIDIA H200, lane 12.6".
std::string PlaceOf(const v1::Track& track);

// A chart with its changes marked. A series that has no time shows its registers.
std::string DrawSeries(const v1::TimeSeries& series, bool coloured);

// A table with a row and a sparkline for each series.
std::string ListSeries(const google::protobuf::RepeatedPtrField<v1::TimeSeries>& all,
                       bool coloured);

}  // namespace warpwatch
