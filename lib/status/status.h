// The project's one error style: absl::Status, with messages fit to show to a user.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/format.h>

#include <string>
#include <utility>

#define RETURN_IF_ERROR(expression)                                                \
  do {                                                                             \
    if (absl::Status returned = ::warpwatch::StatusOf(expression); !returned.ok()) \
      return returned;                                                             \
  } while (false)

#define WARPWATCH_JOIN_TOKENS(a, b) a##b
#define WARPWATCH_JOIN(a, b) WARPWATCH_JOIN_TOKENS(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define WARPWATCH_ASSIGN(temporary, target, expression) \
  auto temporary = (expression);                        \
  if (!temporary.ok()) return temporary.status();       \
  target = *std::move(temporary)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, expression) \
  WARPWATCH_ASSIGN(WARPWATCH_JOIN(status_or_, __COUNTER__), target, expression)

namespace warpwatch {

inline absl::Status StatusOf(absl::Status status) { return status; }

template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

inline std::string Message(const absl::Status& status) { return std::string(status.message()); }

template <class... Args>
absl::Status Error(absl::StatusCode code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

// An error that the user can correct.
template <class... Args>
absl::Status BadInput(fmt::format_string<Args...> format, Args&&... args) {
  return Error(absl::StatusCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

// An error in the farm or on the machine, which is not the user's fault.
template <class... Args>
absl::Status Failure(fmt::format_string<Args...> format, Args&&... args) {
  return Error(absl::StatusCode::kInternal, format, std::forward<Args>(args)...);
}

}  // namespace warpwatch
