// Tells the kernels that may have broken a program from those that only ran in it.
#pragma once

#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// A failed run marks every kernel as broken. If the instructions of some kernels of an inquiry
// changed, this removes those whose instructions did not, and names them in a note. The
// explanations must already have their code.
void RemoveBystanders(v1::GetInvestigationResponse& report);

}  // namespace warpwatch
