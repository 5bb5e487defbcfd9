// The farm that `warpwatch login` has chosen, and its token.
#pragma once

#include <string>

#include "lib/files/files.h"

namespace warpwatch {

// In place of a farm's address, this chooses the local farm despite a login.
inline constexpr char kLocalAddress[] = "local";

struct SavedLogin {
  std::string address;
  std::string token;
};

// It is in warpwatch's home, since that is what the local farm's tasks cannot read.
fs::path LoginFile();

// Empty if the user has not logged in.
absl::StatusOr<SavedLogin> ReadLogin();

// Only the user can read the file.
absl::Status SaveLogin(const SavedLogin& login);

}  // namespace warpwatch
