// A farm's self-signed TLS certificate. The farm appends the certificate to each token, so a token
// is all that a client or worker needs to verify the server.
#pragma once

#include "lib/status/status.h"
#include "lib/text/text.h"

namespace warpwatch {

// A certificate and its private key, both in PEM format.
struct Identity {
  std::string certificate;
  std::string key;
};

// Creates a self-signed certificate for these host names and IP addresses, valid for 20 years.
absl::StatusOr<Identity> MakeIdentity(const Strings& hosts);

// Returns the text that a server with this certificate appends to its tokens: the encoded
// certificate if it is self-signed, and otherwise nothing.
absl::StatusOr<std::string> TokenSuffixFor(const std::string& certificate);

// Returns the host name that clients should use for a server with this certificate. That is
// `own_name`, unless the certificate is self-signed and valid only for other names.
std::string HostFor(const std::string& certificate, const std::string& own_name);

// Returns the certificate that the token carries, in PEM format, or an empty string if it has none.
std::string CertificateIn(std::string_view token);

}  // namespace warpwatch
