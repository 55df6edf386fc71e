#include "dtf/Support/Hash.h"

#include <openssl/evp.h>

namespace dtf {

std::string sha256(std::string_view bytes) {
  std::string digest(kHashBytes, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char *>(digest.data()), nullptr,
             EVP_sha256(), nullptr);
  return digest;
}

std::string toHex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (unsigned char byte : bytes)
    hex.append({digits[byte >> 4], digits[byte & 15]});
  return hex;
}

} // namespace dtf
