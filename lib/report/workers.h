// Describes a worker in text, for the command line and the web pages.
#pragma once

#include "lib/text/text.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// "idle", "2 tasks", "draining", "drained" or "offline".
std::string StateWords(const v1::Worker& worker);

// "2 × NVIDIA H200", or "none".
std::string GpusOf(const v1::Inventory& inventory);

// The worker's problems that need an administrator.
Strings ProblemsOf(const v1::Worker& worker);

// The worker's toolkits, other drivers and labels, and why any GPU that is in service is idle.
Strings FactsOf(const v1::Worker& worker);

}  // namespace warpwatch
