// Turns the values that a request names along each axis into a job's variants.
#pragma once

#include "server/jobs/matching.h"

namespace warpwatch {

// The base comes first. Choices made on the user's behalf are described in `notes`.
absl::StatusOr<std::vector<v1::Variant>> ChooseVariants(const v1::JobRequest& request,
                                                        const Fleet& fleet, Strings& notes);

// Appends " #2", " #3" and so on to labels that an earlier variant has too.
void NumberEqualLabels(std::vector<v1::Variant>& variants);

}  // namespace warpwatch
