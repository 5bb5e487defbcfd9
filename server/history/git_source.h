// A sweep's suite, from its repository.
#pragma once

#include "server/store/database.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

// Fetches the branch, stores its snapshot and data, and puts them and its suite in the sweep's
// request. INVALID_ARGUMENT for whatever is the repository's fault.
absl::Status FetchSuite(Database& database, v1::Sweep& sweep);

// Removes the user name and password from every URL in the text, which may be git's output.
std::string PublicUrl(std::string text);

}  // namespace warpwatch
