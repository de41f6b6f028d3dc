#include "base/hash.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>
#include <random>

namespace evalbisect {

std::string sha256(std::string_view data) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(data.data()), data.size(), digest.data());
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : digest) text.append({kDigits[byte / 16], kDigits[byte % 16]});
  return text;
}

std::string random_hex(size_t digits) {
  std::random_device source;
  std::string text;
  while (text.size() < digits) text += fmt::format("{:08x}", source());
  return text.substr(0, digits);
}

}  // namespace evalbisect
