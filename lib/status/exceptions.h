// Keeps an unexpected exception from ending a daemon.
#pragma once

#include <exception>

#include "lib/status/status.h"

namespace warpwatch {

inline absl::Status StatusOfUnexpected(const std::exception& error) {
  return Failure("an unexpected error in warpwatch: {}", error.what());
}

// Returns what `work` returns, which is a Status or a StatusOr, or else the exception that it
// throws.
template <class Work>
auto CatchExceptions(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& error) {
    return StatusOfUnexpected(error);
  }
}

}  // namespace warpwatch
