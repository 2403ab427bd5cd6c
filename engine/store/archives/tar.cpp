#include "store/archives/tar.hpp"

#include <archive.h>

#include <ctime>

#include <archive_entry.h>
#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

std::string reason_in(archive* tar) {
  const char* reason = archive_error_string(tar);
  return reason ? reason : "it ends too soon";
}

}  // namespace

TarWriter::TarWriter(ChunkHandler out)
    : out_(std::move(out)), archive_(archive_write_new(), archive_write_free) {
  const auto deliver = [](archive*, void* self, const void* bytes, std::size_t size) -> la_ssize_t {
    TarWriter& writer = *static_cast<TarWriter*>(self);
    try {
      if (writer.out_) writer.out_({static_cast<const char*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      writer.failure_ = std::current_exception();
      return -1;
    }
  };
  archive* tar = archive_.get();
  // Unlike pax, this format takes names as bytes, whatever the locale.
  check(archive_write_set_format_gnutar(tar) == ARCHIVE_OK &&
        archive_write_add_filter_zstd(tar) == ARCHIVE_OK &&
        archive_write_set_bytes_per_block(tar, 0) == ARCHIVE_OK &&
        archive_write_open(tar, this, nullptr, deliver, nullptr) == ARCHIVE_OK);
}

// Freeing would otherwise pad and close an unfinished tar, and so make it look whole.
TarWriter::~TarWriter() { out_ = nullptr; }

void TarWriter::add_bytes(const std::string& name, std::string_view bytes, bool is_executable) {
  begin_entry(name, AE_IFREG | (is_executable ? 0755 : 0644), bytes.size());
  append(bytes);
}

void TarWriter::add_file(const std::string& name, const fs::path& file) {
  begin_entry(name, AE_IFREG | 0644, fs::file_size(file));
  read_in_chunks(file, [&](std::string_view chunk) { append(chunk); });
}

void TarWriter::add_folder(const std::string& name) { begin_entry(name, AE_IFDIR | 0755, 0); }

void TarWriter::add_link(const std::string& name, const std::string& target) {
  begin_entry(name, AE_IFLNK | 0777, 0, target.c_str());
}

void TarWriter::finish() { check(archive_write_close(archive_.get()) == ARCHIVE_OK && !failure_); }

void TarWriter::begin_entry(const std::string& name, unsigned mode, std::uint64_t size,
                            const char* link_target) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_symlink(entry.get(), link_target);
  archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  check(archive_write_header(archive_.get(), entry.get()) == ARCHIVE_OK);
}

void TarWriter::append(std::string_view bytes) {
  check(archive_write_data(archive_.get(), bytes.data(), bytes.size()) >= 0);
}

void TarWriter::check(bool succeeded) const {
  if (succeeded) return;
  if (failure_) std::rethrow_exception(failure_);
  throw Error("cannot write the archive: " + reason_in(archive_.get()));
}

TarReader::TarReader(int descriptor)
    : archive_(archive_read_new(), archive_read_free), buffer_(std::size_t{1} << 18, '\0') {
  archive_read_support_filter_zstd(archive_.get());
  archive_read_support_format_tar(archive_.get());
  if (archive_read_open_fd(archive_.get(), descriptor, buffer_.size()) != ARCHIVE_OK) fail();
}

std::optional<std::string> TarReader::next() {
  while (true) {
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(archive_.get(), &entry);
    if (result == ARCHIVE_EOF) return std::nullopt;
    if (result != ARCHIVE_OK || !archive_entry_pathname(entry)) fail();
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    std::string name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry)) return name;
    throw UsageError(fmt::format("'{}' in it is not a plain file", one_line(name, 200)));
  }
}

void TarReader::read(const ChunkHandler& handle) {
  while (const auto count = archive_read_data(archive_.get(), buffer_.data(), buffer_.size())) {
    if (count < 0) fail();
    handle({buffer_.data(), static_cast<std::size_t>(count)});
  }
}

void TarReader::fail() const {
  throw UsageError("it is damaged, or is not an exported run: " + reason_in(archive_.get()));
}

}  // namespace flowrun
