// A farm's own certificate. Its tokens carry it, so a token is all that a client or worker needs.
#pragma once

#include "lib/status/status.h"
#include "lib/text/text.h"

namespace warpwatch {

// Both in PEM.
struct Identity {
  std::string certificate;
  std::string key;
};

// Self-signed, for these host names and addresses, and for 20 years.
absl::StatusOr<Identity> MakeIdentity(const Strings& hosts);

// What follows a token of a server that has this certificate: nothing, unless it is self-signed.
absl::StatusOr<std::string> TokenSuffixFor(const std::string& certificate);

// The name under which others reach a machine that has this certificate. It is the machine's own,
// unless the certificate is self-signed and only for other names.
std::string HostFor(const std::string& certificate, const std::string& own_name);

// In PEM. Empty if the token carries none.
std::string CertificateIn(std::string_view token);

}  // namespace warpwatch
