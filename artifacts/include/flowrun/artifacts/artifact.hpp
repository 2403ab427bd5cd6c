#pragma once

// What a `Codec` works with. A codec treats an `Artifact` as opaque, but for `digest` and `==`.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <flowrun/support/digest.hpp>

namespace flowrun {

/// How an artifact's payload is laid out.
namespace formats {
/// A CBOR document, which may hold other artifacts.
inline constexpr std::string_view value = "value";
inline constexpr std::string_view bytes = "bytes";
inline constexpr std::string_view safetensors = "safetensors";
/// Python's, which only Python ever reads, and only when asked to load the value.
inline constexpr std::string_view pickle = "pickle";
}  // namespace formats

/// What is known of an artifact without reading its payload. Its digest is the artifact's.
struct Envelope {
  /// A tag that is stable across compilers, such as `list<f64>`.
  std::string type{};
  std::string format{};
  /// One short line for people.
  std::string preview{};
  /// The digests of the stored artifacts that the payload holds.
  std::vector<Digest> references{};
  /// For a file: what it was called, and whether it could be run.
  std::string file_name{};
  bool executable = false;
  /// The Python library whose type it was, where several have one for this tag, such as "torch".
  std::string library{};
  /// For a data frame: its first rows as JSON, so that they can be shown with no Parquet reader.
  std::string head{};

  /// The payload is in a blob of its own or, if small, in `data`.
  std::uint64_t size = 0;
  std::optional<Digest> blob{};
  std::string data{};

  std::string encode() const;
  static Envelope decode(std::string_view bytes);
};

/// A cheap handle to an immutable value. A small value lives inside its handle.
class Artifact {
 public:
  Artifact() = default;
  /// An artifact whose envelope is the blob with this digest.
  static Artifact stored(const Digest& digest);
  static Artifact inlined(std::string encoded_envelope);

  const Digest& digest() const { return digest_; }
  /// Null for a stored artifact.
  const std::string* inline_envelope() const { return envelope_.get(); }

  /// The handle as bytes, for the catalog, messages and other artifacts.
  std::string encode() const;
  static Artifact decode(std::string_view bytes);

  bool operator==(const Artifact& other) const { return digest_ == other.digest_; }

 private:
  Digest digest_;
  std::shared_ptr<const std::string> envelope_;
};

}  // namespace flowrun
