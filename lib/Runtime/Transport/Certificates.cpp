#include "Certificates.h"

#include "dtf/Runtime/Links.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/LargeFiles.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <array>
#include <vector>

namespace dtf {
namespace {

template <typename T, auto release>
struct Releaser {
  void operator()(T *object) const { release(object); }
};
template <typename T, auto release>
using Owned = std::unique_ptr<T, Releaser<T, release>>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;
using Stream = Owned<BIO, BIO_free>;

constexpr long kDay = 24L * 60 * 60;
constexpr long kValidDays = 3650;

/// Without an `issuer`, it signs itself. Null on failure.
Certificate certify(const char *name, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuerKey,
                    const std::vector<std::pair<int, std::string>> &extensions) {
  Certificate certificate(X509_new());
  X509 *raw = certificate.get();
  uint64_t serial = 0;
  // It is valid from yesterday, for hosts whose clocks are behind.
  bool isSound =
      raw && key && RAND_bytes(reinterpret_cast<unsigned char *>(&serial), sizeof(serial)) == 1 &&
      X509_set_version(raw, X509_VERSION_3) &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(raw), serial | 1) &&
      X509_gmtime_adj(X509_getm_notBefore(raw), -kDay) &&
      X509_gmtime_adj(X509_getm_notAfter(raw), kValidDays * kDay) &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(raw), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char *>(name), -1, -1, 0) &&
      X509_set_issuer_name(raw, X509_get_subject_name(issuer ? issuer : raw)) &&
      X509_set_pubkey(raw, key);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer ? issuer : raw, raw, nullptr, nullptr, 0);
  for (const auto &[kind, value] : extensions) {
    Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        isSound ? X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()) : nullptr);
    isSound = extension && X509_add_ext(raw, extension.get(), -1);
  }
  return isSound && X509_sign(raw, issuerKey, EVP_sha256()) ? std::move(certificate) : nullptr;
}

std::string toPem(const std::function<void(BIO *)> &write) {
  Stream stream(BIO_new(BIO_s_mem()));
  write(stream.get());
  char *text = nullptr;
  long size = BIO_get_mem_data(stream.get(), &text);
  return {text, static_cast<size_t>(size)};
}

Stream streamOf(const std::string &text) {
  return Stream(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

} // namespace

Status createCertificates(const std::string &folder) {
  for (const char *name : kCertificateFiles)
    if (isRegularFile(folder + name))
      return Status(StatusCode::FailedPrecondition, folder, name,
                    " exists, and a cluster may depend on it; choose another folder");
  // The authority's key is never written, so nobody can add a member later.
  Key authorityKey(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  Certificate authority =
      certify("dtf cluster authority", authorityKey.get(), nullptr, authorityKey.get(),
              {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
               {NID_key_usage, "critical,keyCertSign"},
               {NID_subject_key_identifier, "hash"}});
  Certificate own = !authority
                        ? nullptr
                        : certify(kCertifiedName, key.get(), authority.get(), authorityKey.get(),
                                  {{NID_basic_constraints, "critical,CA:FALSE"},
                                   {NID_key_usage, "critical,digitalSignature"},
                                   {NID_ext_key_usage, "serverAuth,clientAuth"},
                                   {NID_subject_alt_name, strCat("DNS:", kCertifiedName)},
                                   {NID_authority_key_identifier, "keyid"}});
  if (!own)
    return Status(StatusCode::Internal, "OpenSSL cannot make the certificates");

  std::array contents = {
      toPem([&](BIO *to) { PEM_write_bio_X509(to, authority.get()); }),
      toPem([&](BIO *to) { PEM_write_bio_X509(to, own.get()); }), toPem([&](BIO *to) {
        PEM_write_bio_PrivateKey(to, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
      })};
  DTF_TRY(createPrivateFolder(folder));
  std::vector<OutputFile> files;
  for (size_t i = 0; i < contents.size(); ++i) {
    DTF_ASSIGN(OutputFile file, OutputFile::create(folder + kCertificateFiles[i], 0600));
    DTF_TRY(file.append(contents[i]));
    DTF_TRY(file.finish());
    files.push_back(std::move(file));
  }
  for (OutputFile &file : files)
    DTF_TRY(file.rename());
  return {};
}

Result<Certificates> readCertificates(const std::string &folder) {
  std::array<std::string, kCertificateFiles.size()> texts;
  for (size_t i = 0; i < texts.size(); ++i) {
    DTF_ASSIGN(texts[i], readFile(folder + kCertificateFiles[i])
                             .within("TLS needs a folder from dtf-run --make-certificates"));
  }
  // With no password to give, an encrypted key fails instead of asking for one.
  auto noPassword = [](char *, int, int, void *) { return 0; };
  Certificate authority(PEM_read_bio_X509(streamOf(texts[0]).get(), nullptr, noPassword, nullptr));
  Certificate own(PEM_read_bio_X509(streamOf(texts[1]).get(), nullptr, noPassword, nullptr));
  Key key(PEM_read_bio_PrivateKey(streamOf(texts[2]).get(), nullptr, noPassword, nullptr));
  auto faulty = [&](size_t file, const auto &...why) {
    return invalidArgument(folder, kCertificateFiles[file], why...);
  };
  if (!authority || !own)
    return faulty(authority ? 1 : 0, " is not a certificate in PEM");
  if (!key || X509_check_private_key(own.get(), key.get()) != 1)
    return faulty(2, " is not the key of cert.pem");
  if (X509_check_host(own.get(), kCertifiedName, 0, 0, nullptr) != 1)
    return faulty(1, " lacks the DNS name ", kCertifiedName);

  Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  X509_STORE_add_cert(store.get(), authority.get());
  X509_STORE_CTX_init(check.get(), store.get(), own.get(), nullptr);
  if (X509_verify_cert(check.get()) != 1)
    return faulty(1, " is not valid under ca.pem: ",
                  X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
  return Certificates{texts[0], texts[1], texts[2]};
}

} // namespace dtf
