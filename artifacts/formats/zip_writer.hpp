#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// Streams an uncompressed zip archive. It is always ZIP64, so that no size is a special case, and
/// each file starts at a multiple of 64 bytes, so that it can be mapped.
class ZipWriter {
 public:
  explicit ZipWriter(ChunkHandler out) : out_(std::move(out)) {}

  void add(std::string_view name, std::string_view content);
  /// Ends the archive.
  void finish();

 private:
  void write(std::string_view bytes);

  ChunkHandler out_;
  std::uint64_t written_ = 0;
  std::uint64_t files_ = 0;
  std::string directory_;
};

}  // namespace flowrun
