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

std::string Written(const std::function<void(BIO*)>& write) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()), BIO_vfree);
  write(memory.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &bytes);
  return size > 0 ? std::string(bytes, size) : "";
}

Owned<BIO> Reader(const std::string& bytes) {
  return {BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())), BIO_vfree};
}

Owned<X509> FromPem(const std::string& certificate) {
  return {PEM_read_bio_X509(Reader(certificate).get(), nullptr, nullptr, nullptr), X509_free};
}

}  // namespace

absl::StatusOr<Identity> MakeIdentity(const Strings& hosts) {
  constexpr long kDay = 24L * 3600;
  Strings names;
  for (const std::string& host : hosts) {
    if (!RE2::FullMatch(host, R"([\w.-]+|[[:xdigit:]:]*::?[[:xdigit:]]*:[[:xdigit:]]+)"))
      return BadInput("\"{}\" is not a host's name or address", host);
    names.push_back((RE2::FullMatch(host, R"([\d.]+|.*:.*)") ? "IP:" : "DNS:") + host);
  }
  const Owned<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Owned<X509> certificate(X509_new(), X509_free);
  X509* made = certificate.get();
  const Owned<X509_EXTENSION> alternatives(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name,
                          fmt::to_string(fmt::join(names, ",")).c_str()),
      X509_EXTENSION_free);
  if (!alternatives) return BadInput("no certificate can be made for {}", fmt::join(hosts, ", "));
  // Browsers refuse two certificates with one name and serial number.
  const std::string name = "warpwatch " + RandomToken().substr(0, 8);
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
  X509_gmtime_adj(X509_getm_notBefore(made), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(made), 20L * 365 * kDay);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(made));
  X509_add_ext(made, alternatives.get(), -1);
  if (!key || X509_set_pubkey(made, key.get()) != 1 ||
      X509_sign(made, key.get(), EVP_sha256()) == 0)
    return Failure("OpenSSL cannot make a certificate");
  return Identity{Written([&](BIO* out) { PEM_write_bio_X509(out, made); }), Written([&](BIO* out) {
                    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                  })};
}

absl::StatusOr<std::string> TokenSuffixFor(const std::string& certificate) {
  const Owned<X509> read = FromPem(certificate);
  if (!read) return BadInput("the certificate is not in PEM");
  if (X509_self_signed(read.get(), 1) != 1) return "";
  return "." + absl::WebSafeBase64Escape(Written([&](BIO* out) { i2d_X509_bio(out, read.get()); }));
}

std::string HostFor(const std::string& certificate, const std::string& own_name) {
  const Owned<X509> read = FromPem(certificate);
  if (!read || X509_self_signed(read.get(), 1) != 1 ||
      X509_check_host(read.get(), own_name.data(), own_name.size(), 0, nullptr) == 1)
    return own_name;
  const Owned<GENERAL_NAMES> names(static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(
                                       read.get(), NID_subject_alt_name, nullptr, nullptr)),
                                   GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const std::string name =
        Written([&](BIO* out) { GENERAL_NAME_print(out, sk_GENERAL_NAME_value(names.get(), i)); });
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
  const Owned<X509> read(d2i_X509_bio(Reader(bytes).get(), nullptr), X509_free);
  return read ? Written([&](BIO* out) { PEM_write_bio_X509(out, read.get()); }) : "";
}

}  // namespace warpwatch
