#include "server/daemon/init.h"

#include <sys/stat.h>

#include "lib/files/locations.h"
#include "lib/options/options.h"
#include "lib/rpc/certificate.h"
#include "server/store/migrate.h"
#include "server/store/tokens.h"

namespace warpwatch {
namespace {

// Returns the certificate in `folder`, in PEM. If there is none, creates one for `hosts`.
absl::StatusOr<std::string> EnsureCertificate(const fs::path& folder, Strings hosts) {
  const fs::path certificate = folder / "certificate.pem";
  const fs::path key = folder / "key.pem";
  if (IsFile(certificate)) {
    fmt::print(stderr, "Keeping the existing certificate {}.\n", certificate.string());
    return ReadFile(certificate);
  }
  if (IsFile(key))
    return BadInput("{} exists without a certificate; move or delete it", key.string());
  if (hosts.empty()) hosts = {HostName()};
  for (const char* local : {"localhost", "127.0.0.1"}) {
    if (std::ranges::count(hosts, local) == 0) hosts.emplace_back(local);
  }
  ASSIGN_OR_RETURN(const Identity identity, MakeIdentity(hosts));
  RETURN_IF_ERROR(MakeFolder(folder));
  // Only the owner may read the private key.
  const mode_t old_mask = umask(0077);
  const absl::Status written = WriteFile(key, identity.key);
  umask(old_mask);
  RETURN_IF_ERROR(written);
  RETURN_IF_ERROR(WriteFile(certificate, identity.certificate));
  fmt::print(stderr,
             "Made a certificate for {}. Serve with:\n  warpwatch-server --listen 0.0.0.0:7447 "
             "--certificate {} --key {}\n",
             fmt::join(hosts, ", "), ShellJoin({certificate}), ShellJoin({key}));
  return identity.certificate;
}

}  // namespace

absl::StatusOr<int> InitFarm(const Strings& arguments) {
  std::string address = EnvironmentVariable("WARPWATCH_DATABASE");
  std::string folder;
  std::string name = "admin";
  std::string role_name = "administrator";
  Strings hosts;
  Options options("warpwatch-server init",
                  "Creates the farm's tables, a TLS certificate and a token.");
  options.Add("--database", "URL", address,
              "A libpq connection string (default $WARPWATCH_DATABASE)");
  options.Add("--folder", "FOLDER", folder,
              "Where to put certificate.pem and key.pem (default: no TLS)");
  options.Add("--host", "NAMES", hosts, ',',
              "The server's host names (default: this machine's name)");
  options.Add("--name", "NAME", name, "The token's name (default admin)");
  options.Add("--role", "ROLE", role_name, "The token's role (default administrator)");
  options.SetExamples("  warpwatch-server init --host farm.example.org --folder /etc/warpwatch");
  if (const auto status = options.Parse(arguments)) return *status;
  if (address.empty()) return BadInput("name a database with --database or WARPWATCH_DATABASE");
  if (folder.empty() && !hosts.empty())
    return BadInput("--host needs a --folder for the certificate");
  const auto role = FromStoredName<v1::Role>(Lower(role_name));
  if (role == v1::ROLE_UNSPECIFIED)
    return BadInput("--role must be viewer, submitter, worker or administrator");

  Database database(address, 1);
  RETURN_IF_ERROR(Migrate(database));
  std::string suffix;
  if (!folder.empty()) {
    ASSIGN_OR_RETURN(const std::string certificate, EnsureCertificate(folder, hosts));
    ASSIGN_OR_RETURN(suffix, TokenSuffixFor(certificate));
  }
  ASSIGN_OR_RETURN(const std::string token, CreateToken(database, name, role));
  v1::AuditRecord record;
  record.set_caller(UserName());
  record.set_action("init");
  record.set_detail(fmt::format("{} as {}", name, RoleName(role)));
  RETURN_IF_ERROR(AddToAudit(database, record));
  fmt::print(stderr, "Created the token {}. Put it in WARPWATCH_TOKEN; it is shown only now:\n",
             name);
  fmt::print("{}{}\n", token, suffix);
  return 0;
}

}  // namespace warpwatch
