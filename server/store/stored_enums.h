// The closed sets that the database holds as text, and the text of each value. That text is stored
// data: it also appears in SQL literals and CHECK constraints, and must never change.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/generated_enum_reflection.h>

#include <map>
#include <string>
#include <string_view>

#include "lib/report/states.h"
#include "lib/text/text.h"

namespace warpwatch {

enum class TaskKind { kBuild, kRun };

// How a worker's attempt at a task ended. docs/architecture.md has the state diagram.
enum class AttemptEnding { kNotEnded, kReported, kFarmError, kReleased, kExpired, kCancelled };

// An incomplete investigation has ended, but one of its steps was cut short.
enum class InvestigationState { kRunning, kFinished, kIncomplete, kCancelled };

// The stored items that the servers work on in the background.
enum class ItemKind { kInvestigation, kNight, kRegression, kJob };

// A ticket is a single-use secret in a sign-in link. The browser exchanges it for a session.
enum class SignInKind { kTicket, kSession };

// A Protobuf enum's values are stored in lower case and without their common prefix:
// TASK_STATE_TIMED_OUT is "timed_out". The other enums have their tables below.
template <class Enum>
std::map<Enum, std::string> MakeStoredNames() {
  const google::protobuf::EnumDescriptor& type = *google::protobuf::GetEnumDescriptor<Enum>();
  const std::size_t prefix_size = type.value(0)->name().rfind("UNSPECIFIED");
  std::map<Enum, std::string> names;
  for (int i = 0; i < type.value_count(); ++i) {
    const google::protobuf::EnumValueDescriptor& value = *type.value(i);
    names[static_cast<Enum>(value.number())] = Lower(value.name().substr(prefix_size));
  }
  return names;
}

template <>
inline std::map<TaskKind, std::string> MakeStoredNames() {
  return {{TaskKind::kBuild, kBuildTask}, {TaskKind::kRun, kRunTask}};
}

// The column is null, which reads as empty text, until the attempt ends.
template <>
inline std::map<AttemptEnding, std::string> MakeStoredNames() {
  return {{AttemptEnding::kNotEnded, ""},
          {AttemptEnding::kReported, "reported"},
          {AttemptEnding::kFarmError, "farm_error"},
          {AttemptEnding::kReleased, "released"},
          {AttemptEnding::kExpired, "expired"},
          {AttemptEnding::kCancelled, "cancelled"}};
}

template <>
inline std::map<InvestigationState, std::string> MakeStoredNames() {
  return {{InvestigationState::kRunning, "running"},
          {InvestigationState::kFinished, "finished"},
          {InvestigationState::kIncomplete, "incomplete"},
          {InvestigationState::kCancelled, "cancelled"}};
}

template <>
inline std::map<ItemKind, std::string> MakeStoredNames() {
  return {{ItemKind::kInvestigation, "investigation"},
          {ItemKind::kNight, "night"},
          {ItemKind::kRegression, "regression"},
          {ItemKind::kJob, "job"}};
}

template <>
inline std::map<SignInKind, std::string> MakeStoredNames() {
  return {{SignInKind::kTicket, "ticket"}, {SignInKind::kSession, "session"}};
}

template <class Enum>
const std::map<Enum, std::string>& StoredNames() {
  static const std::map<Enum, std::string> names = MakeStoredNames<Enum>();
  return names;
}

// Returns an empty string for a number that the enum does not define.
template <class Enum>
std::string StoredName(Enum value) {
  const auto found = StoredNames<Enum>().find(value);
  return found == StoredNames<Enum>().end() ? "" : found->second;
}

// Returns the enum's zero value, such as ROLE_UNSPECIFIED, for an unknown name.
template <class Enum>
Enum FromStoredName(std::string_view name) {
  for (const auto& [value, stored_name] : StoredNames<Enum>()) {
    if (stored_name == name) return value;
  }
  return static_cast<Enum>(0);
}

}  // namespace warpwatch
