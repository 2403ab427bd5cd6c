#include "seals.hpp"

#include <sys/xattr.h>

namespace flowrun {
namespace {

constexpr const char* seal_attribute = "user.flowrun.seal";
constexpr std::uint64_t smallest_sealed = std::uint64_t{256} << 10;

std::string seal_of(const Digest& digest, const Checksum& checksum) {
  return std::string(digest.bytes()) + checksum.bytes();
}

}  // namespace

void seal(const fs::path& file, const Digest& digest, const Checksum& checksum) {
  if (fs::file_size(file) < smallest_sealed) return;
  const std::string value = seal_of(digest, checksum);
  const fs::perms permissions = fs::status(file).permissions();
  std::error_code unsupported;
  fs::permissions(file, permissions | fs::perms::owner_write, unsupported);
  ::setxattr(file.c_str(), seal_attribute, value.data(), value.size(), 0);
  fs::permissions(file, permissions, unsupported);
}

Digest hash_and_seal(const fs::path& file) {
  Hasher hasher;
  Checksum checksum;
  read_in_chunks(file, [&](std::string_view chunk) {
    hasher.update(chunk);
    checksum.update(chunk);
  });
  const Digest digest = hasher.finish();
  seal(file, digest, checksum);
  return digest;
}

bool is_sound(const fs::path& file, const Digest& digest, const ChunkHandler& handle) {
  const auto read_into = [&](auto& sum) {
    read_in_chunks(file, [&](std::string_view chunk) {
      sum.update(chunk);
      handle(chunk);
    });
  };
  std::string found(Digest::size + 16, '\0');
  if (::getxattr(file.c_str(), seal_attribute, found.data(), found.size()) == std::ssize(found)) {
    Checksum checksum;
    read_into(checksum);
    return seal_of(digest, checksum) == found;
  }
  Hasher hasher;
  read_into(hasher);
  return hasher.finish() == digest;
}

}  // namespace flowrun
