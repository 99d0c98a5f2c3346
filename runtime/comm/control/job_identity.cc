#include "runtime/comm/control/job_identity.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <array>
#include <cstdint>
#include <memory>

namespace ingot::comm {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;

// Whoever connects sees the public key, and can try guesses of the token against it. scrypt makes
// each guess cost 16 MB of memory and some tens of milliseconds.
constexpr std::string_view kSalt = "ingot job identity 1";
constexpr uint64_t kScryptCost = 1 << 14;
constexpr uint64_t kScryptBlockSize = 8;

const unsigned char* Unsigned(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// Null on failure.
EVP_PKEY* DeriveKey(std::string_view token) {
  std::array<unsigned char, 32> seed{};
  if (EVP_PBE_scrypt(token.data(), token.size(), Unsigned(kSalt), kSalt.size(), kScryptCost,
                     kScryptBlockSize, /*p=*/1, /*maxmem=*/0, seed.data(), seed.size()) != 1) {
    return nullptr;
  }
  return EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, seed.data(), seed.size());
}

// Ed25519 signs deterministically, so all processes get the same bytes. The dates are the widest
// there are, so that no host's clock matters.
bool SelfSign(X509* certificate, EVP_PKEY* key) {
  X509_NAME* const name = X509_get_subject_name(certificate);
  return X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, Unsigned(JobIdentity::kName), -1, -1,
                                    0) == 1 &&
         X509_set_issuer_name(certificate, name) == 1 &&
         ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
         ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19500101000000Z") == 1 &&
         ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
         X509_set_pubkey(certificate, key) == 1 && X509_sign(certificate, key, nullptr) > 0;
}

// Empties the buffer.
std::string TakeText(BIO* buffer) {
  std::string text(BIO_ctrl_pending(buffer), '\0');
  BIO_read(buffer, text.data(), static_cast<int>(text.size()));
  return text;
}

Status OpenSslError() {
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  return Failed("OpenSSL cannot make a key from the job token: {}",
                reason != nullptr ? reason : "it gives no reason");
}

}  // namespace

Result<JobIdentity> JobIdentity::Derive(std::string_view token) {
  if (token.empty()) return BadInput("the job token is empty");
  const Key key(DeriveKey(token), EVP_PKEY_free);
  const Certificate certificate(X509_new(), X509_free);
  const Buffer pem(BIO_new(BIO_s_mem()), BIO_free);
  if (!key || !certificate || !pem || !SelfSign(certificate.get(), key.get()) ||
      PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1) {
    return OpenSslError();
  }
  JobIdentity identity = {.key = TakeText(pem.get())};
  if (PEM_write_bio_X509(pem.get(), certificate.get()) != 1) return OpenSslError();
  identity.certificate = TakeText(pem.get());
  return identity;
}

}  // namespace ingot::comm
