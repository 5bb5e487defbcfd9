#include "lib/rpc/certificate.h"

#include <absl/strings/escaping.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <re2/re2.h>

#include <functional>
#include <memory>

namespace warpwatch {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Returns what `write` writes to the OpenSSL stream that it is given.
std::string CaptureOutput(const std::function<void(BIO*)>& write) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()), BIO_vfree);
  write(memory.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &bytes);
  return size > 0 ? std::string(bytes, size) : "";
}

Owned<BIO> MemoryReader(const std::string& bytes) {
  return {BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())), BIO_vfree};
}

Owned<X509> FromPem(const std::string& certificate) {
  return {PEM_read_bio_X509(MemoryReader(certificate).get(), nullptr, nullptr, nullptr), X509_free};
}

}  // namespace

absl::StatusOr<Identity> MakeIdentity(const Strings& hosts) {
  constexpr long kSecondsPerDay = 24L * 3600;
  Strings names;
  for (const std::string& host : hosts) {
    // The pattern accepts a host name or IPv4 address, or else an IPv6 address.
    if (!RE2::FullMatch(host, R"([\w.-]+|[[:xdigit:]:]*::?[[:xdigit:]]*:[[:xdigit:]]+)"))
      return BadInput("\"{}\" is not a host name or an IP address", host);
    // An IPv4 address has only digits and dots, and an IPv6 address has a colon.
    const bool is_ip_address = RE2::FullMatch(host, R"([\d.]+|.*:.*)");
    names.push_back((is_ip_address ? "IP:" : "DNS:") + host);
  }
  const Owned<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Owned<X509> certificate(X509_new(), X509_free);
  X509* x509 = certificate.get();
  const Owned<X509_EXTENSION> alt_names(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name,
                          fmt::to_string(fmt::join(names, ",")).c_str()),
      X509_EXTENSION_free);
  if (!alt_names) return BadInput("cannot create a certificate for {}", fmt::join(hosts, ", "));
  // Browsers reject a second certificate with the same issuer and serial number.
  const std::string name = "warpwatch " + RandomToken().substr(0, 8);
  X509_set_version(x509, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(x509), 1);
  X509_gmtime_adj(X509_getm_notBefore(x509), -kSecondsPerDay);
  X509_gmtime_adj(X509_getm_notAfter(x509), 20L * 365 * kSecondsPerDay);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), /*len=*/-1,
                             /*loc=*/-1, /*set=*/0);
  X509_set_issuer_name(x509, X509_get_subject_name(x509));
  X509_add_ext(x509, alt_names.get(), /*loc=*/-1);
  if (!key || X509_set_pubkey(x509, key.get()) != 1 ||
      X509_sign(x509, key.get(), EVP_sha256()) == 0)
    return Failure("OpenSSL cannot make a certificate");
  Identity identity;
  identity.certificate = CaptureOutput([&](BIO* out) { PEM_write_bio_X509(out, x509); });
  identity.key = CaptureOutput([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  return identity;
}

absl::StatusOr<std::string> TokenSuffixFor(const std::string& certificate) {
  const Owned<X509> parsed = FromPem(certificate);
  if (!parsed) return BadInput("the certificate is not in PEM format");
  if (X509_self_signed(parsed.get(), /*verify_signature=*/1) != 1) return "";
  return "." + absl::WebSafeBase64Escape(
                   CaptureOutput([&](BIO* out) { i2d_X509_bio(out, parsed.get()); }));
}

std::string HostFor(const std::string& certificate, const std::string& own_name) {
  const Owned<X509> parsed = FromPem(certificate);
  if (!parsed || X509_self_signed(parsed.get(), /*verify_signature=*/1) != 1 ||
      X509_check_host(parsed.get(), own_name.data(), own_name.size(), 0, nullptr) == 1)
    return own_name;
  const Owned<GENERAL_NAMES> names(static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(
                                       parsed.get(), NID_subject_alt_name, nullptr, nullptr)),
                                   GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const std::string name = CaptureOutput(
        [&](BIO* out) { GENERAL_NAME_print(out, sk_GENERAL_NAME_value(names.get(), i)); });
    std::string host;
    if (RE2::FullMatch(name, R"((?:DNS|IP Address):([\w.-]+))", &host) && host != "localhost" &&
        !host.starts_with("127."))
      return host;
  }
  return own_name;
}

std::string CertificateIn(std::string_view token) {
  std::string bytes;
  const std::size_t dot = token.find('.');
  if (dot == std::string_view::npos ||
      !absl::WebSafeBase64Unescape(std::string(token.substr(dot + 1)), &bytes))
    return "";
  const Owned<X509> parsed(d2i_X509_bio(MemoryReader(bytes).get(), nullptr), X509_free);
  if (!parsed) return "";
  return CaptureOutput([&](BIO* out) { PEM_write_bio_X509(out, parsed.get()); });
}

}  // namespace warpwatch
