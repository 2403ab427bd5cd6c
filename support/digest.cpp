// The EVP interface loads its providers on first use, a millisecond or more in every task's
// process.
#define OPENSSL_SUPPRESS_DEPRECATED
#define XXH_INLINE_ALL

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include <fmt/format.h>
#include <openssl/sha.h>

#include <flowrun/support/digest.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

Digest Digest::of(std::string_view bytes) { return Hasher().update(bytes).finish(); }

Digest Digest::of_file(const std::filesystem::path& path) {
  Hasher hasher;
  read_in_chunks(path, [&](std::string_view chunk) { hasher.update(chunk); });
  return hasher.finish();
}

Digest Digest::from_bytes(std::string_view bytes) {
  if (bytes.size() != size) {
    throw Error(fmt::format("a digest has {} bytes, but this one has {}", size, bytes.size()));
  }
  Digest digest;
  std::ranges::copy(bytes, digest.bytes_.begin());
  return digest;
}

std::string Digest::hex() const {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  text.reserve(2 * size);
  for (const char byte : bytes_) {
    text += digits[static_cast<unsigned char>(byte) / 16];
    text += digits[static_cast<unsigned char>(byte) % 16];
  }
  return text;
}

std::uint64_t Digest::prefix() const {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes_.data(), sizeof number);
  return number;
}

struct Hasher::State {
  SHA256_CTX context;
};

Hasher::Hasher() : state_(std::make_unique<State>()) { SHA256_Init(&state_->context); }
Hasher::Hasher(Hasher&&) noexcept = default;
Hasher& Hasher::operator=(Hasher&&) noexcept = default;
Hasher::~Hasher() = default;

Hasher& Hasher::update(std::string_view bytes) {
  SHA256_Update(&state_->context, bytes.data(), bytes.size());
  return *this;
}

Hasher& Hasher::field(std::string_view bytes) { return field(bytes.size()).update(bytes); }

Hasher& Hasher::field(std::uint64_t number) {
  SHA256_Update(&state_->context, &number, sizeof number);
  return *this;
}

Digest Hasher::finish() {
  std::array<unsigned char, Digest::size> sum{};
  SHA256_Final(sum.data(), &state_->context);
  return std::bit_cast<Digest>(sum);
}

struct Checksum::State {
  XXH3_state_t state;
};

Checksum::Checksum() : state_(std::make_unique<State>()) { XXH3_128bits_reset(&state_->state); }
Checksum::~Checksum() = default;

void Checksum::update(std::string_view bytes) {
  XXH3_128bits_update(&state_->state, bytes.data(), bytes.size());
}

std::string Checksum::bytes() const {
  const auto sum = std::bit_cast<std::array<char, 16>>(XXH3_128bits_digest(&state_->state));
  return {sum.begin(), sum.end()};
}

}  // namespace flowrun
