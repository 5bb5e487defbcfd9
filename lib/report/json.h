// Prints messages as the JSON of --json and the web API.
#pragma once

#include <string>

namespace google::protobuf {
class Message;
}

namespace warpwatch {

// Uses Protobuf's JSON mapping, with field names as in the .proto files. Zeros and empty lists are
// printed; an unknown figure is absent.
std::string ToJson(const google::protobuf::Message& message, bool indented = true);

}  // namespace warpwatch
