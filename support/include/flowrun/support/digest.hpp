#pragma once

// Internal to flowrun: any release may change what is here.

#include <array>
#include <compare>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace flowrun {

/// A SHA-256 sum.
class Digest {
 public:
  static constexpr std::size_t size = 32;

  static Digest of(std::string_view bytes);
  static Digest of_file(const std::filesystem::path& path);
  static Digest from_bytes(std::string_view bytes);

  std::string_view bytes() const { return {bytes_.data(), size}; }
  std::string hex() const;
  /// The first eight bytes as a number, for seeds and hash tables.
  std::uint64_t prefix() const;

  auto operator<=>(const Digest&) const = default;

 private:
  std::array<char, size> bytes_{};
};

class Hasher {
 public:
  Hasher();
  Hasher(Hasher&&) noexcept;
  Hasher& operator=(Hasher&&) noexcept;
  ~Hasher();

  Hasher& update(std::string_view bytes);
  /// Adds the length too, so that ("ab", "c") and ("a", "bc") differ.
  Hasher& field(std::string_view bytes);
  Hasher& field(std::uint64_t number);
  /// Ends the hasher's use.
  Digest finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// XXH3 with 128 bits. It finds damage ten times as fast as SHA-256, but it can be forged, and so
/// names nothing.
class Checksum {
 public:
  Checksum();
  Checksum(const Checksum&) = delete;
  Checksum& operator=(const Checksum&) = delete;
  ~Checksum();

  void update(std::string_view bytes);
  /// The sum of all that was added so far.
  std::string bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace flowrun

template <>
struct std::hash<flowrun::Digest> {
  std::size_t operator()(const flowrun::Digest& digest) const noexcept { return digest.prefix(); }
};
