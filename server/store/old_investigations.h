// Reads investigations that release 0.1.0 stored.
#pragma once

#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// That release kept some facts only in sentences. This fills in the fields that now hold them, and
// leaves a newer investigation as it is.
void UpgradeInvestigation(v1::GetInvestigationResponse& investigation);

}  // namespace warpwatch
