// What a rerun showed to be the cause of a regression.
#pragma once

#include <string_view>

namespace warpwatch {

enum class Blame {
  // There was no rerun, or it could not tell.
  kUnconfirmed,
  kCode,
  kDriver,
  // The packages of a Python environment changed under one name.
  kEnvironment,
  // One GPU is slower than others of its model.
  kGpu,
  kMachine,
};

struct BlameInfo {
  Blame blame;
  // The value of Regression.blame, which is stored.
  std::string_view name;
  // What the rerun showed.
  std::string_view evidence;
};

const BlameInfo& InfoOf(Blame blame);

// An unknown name counts as unconfirmed.
Blame ParseBlame(std::string_view name);

}  // namespace warpwatch
