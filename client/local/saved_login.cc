#include "client/local/saved_login.h"

#include "lib/files/locations.h"
#include "lib/text/text.h"

namespace warpwatch {

fs::path LoginFile() { return Home() / "login"; }

absl::StatusOr<SavedLogin> ReadLogin() {
  if (!IsFile(LoginFile())) return SavedLogin();
  ASSIGN_OR_RETURN(const std::string text, ReadFile(LoginFile()));
  const Strings lines = Split(Trim(text), "\n");
  if (lines.size() != 2)
    return BadInput(
        "{} should hold an address and a token; run `warpwatch login` or `warpwatch logout`",
        LoginFile().string());
  return SavedLogin{std::string(Trim(lines[0])), std::string(Trim(lines[1]))};
}

absl::Status SaveLogin(const SavedLogin& login) {
  const std::string text = fmt::format("{}\n{}\n", login.address, login.token);
  return WriteChunks(LoginFile(), SourceOf(text), /*mode=*/0600);
}

}  // namespace warpwatch
