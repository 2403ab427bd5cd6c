#pragma once

#include <memory>
#include <optional>
#include <string>

#include <flowrun/support/files.hpp>

struct archive;

namespace flowrun {

/// Streams a tar, compressed with zstd, to a handler.
class TarWriter {
 public:
  explicit TarWriter(ChunkHandler out);
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  void add_bytes(const std::string& name, std::string_view bytes, bool is_executable = false);
  void add_file(const std::string& name, const fs::path& file);
  void add_folder(const std::string& name);
  void add_link(const std::string& name, const std::string& target);
  /// Without this the tar is left cut short.
  void finish();

 private:
  void begin_entry(const std::string& name, unsigned mode, std::uint64_t size,
                   const char* link_target = nullptr);
  void append(std::string_view bytes);
  void check(bool succeeded) const;

  ChunkHandler out_;
  /// What `out_` threw, which cannot pass through C code.
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

/// Streams a tar, plain or compressed with zstd. It creates no file, so names are only data.
/// Its errors are `UsageError`s.
class TarReader {
 public:
  explicit TarReader(int descriptor);

  /// Moves to the next file, and gives its name. Folders are passed over, and links are refused.
  std::optional<std::string> next();
  void read(const ChunkHandler& handle);

 private:
  [[noreturn]] void fail() const;

  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::string buffer_;
};

}  // namespace flowrun
