// What tests of every kind use.
#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <map>
#include <stdexcept>
#include <string>

#include <absl/time/clock.h>
#include "lib/files/files.h"
#include "lib/text/text.h"
#include "tests/support/source_file.h"

namespace warpwatch {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// These end the test if there is an error.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <class T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// Returns the error's message, or an empty string if there is no error.
template <class T>
std::string ErrorOf(const T& result) {
  return Message(StatusOf(result));
}

template <class Message>
Message Proto(const std::string& text) {
  Message message;
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) throw std::logic_error(text);
  return message;
}

// A temporary folder with these files in it.
inline ScratchFolder FolderWith(const std::map<std::string, std::string>& files = {}) {
  ScratchFolder folder = Must(ScratchFolder::In(fs::temp_directory_path()));
  for (const auto& [name, bytes] : files) Must(WriteFile(folder.path() / name, bytes));
  return folder;
}

// Ends the test if `done` stays false for two minutes.
inline void Await(const std::string& what, const std::function<bool()>& done) {
  const absl::Time end = absl::Now() + absl::Minutes(2);
  for (; !done(); absl::SleepFor(absl::Milliseconds(50))) {
    if (absl::Now() > end) throw std::runtime_error("waited in vain for " + what);
  }
}

}  // namespace warpwatch
