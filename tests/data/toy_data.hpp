#pragma once

#include <archive.h>

#include <archive_entry.h>
#include <gmock/gmock.h>

#include <flowrun/support/digest.hpp>

#include "data_set.hpp"
#include "scoped_environment.hpp"

namespace flowrun::testing {

struct Entry {
  std::string path;
  /// For a link, its target.
  std::string content;
  unsigned type = AE_IFREG;
};

/// The bytes of an archive, as a `.tar.gz` unless told otherwise.
inline std::string archive_of(const std::vector<Entry>& entries, const char* format = "ustar",
                              int filter = ARCHIVE_FILTER_GZIP) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "archive";
  archive* out = archive_write_new();
  archive_write_set_format_by_name(out, format);
  archive_write_add_filter(out, filter);
  archive_write_open_filename(out, file.c_str());
  for (const auto& [path, content, type] : entries) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, path.c_str());
    archive_entry_set_mode(entry, type | 0644);
    if (type == AE_IFLNK) archive_entry_set_symlink(entry, content.c_str());
    archive_entry_set_size(entry, type == AE_IFREG ? std::ssize(content) : 0);
    EXPECT_EQ(archive_write_header(out, entry), ARCHIVE_OK) << archive_error_string(out);
    archive_write_data(out, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(out);
  return read_file(file);
}

inline std::string gzipped(const std::string& bytes) {
  return archive_of({{"file", bytes}}, "raw");
}

/// A data set of two small files, an empty cache, and no sources until a test names some.
struct ToyData : ::testing::Test {
  const std::string images = std::string(5000, 'i');
  const std::string labels = "0123456789";
  const std::vector<Entry> entries{{"toy/images.bin", images}, {"toy/labels.bin", labels}};
  data::DataSet toy{.title = "Toy",
                    .folder = "toy",
                    .files = {{"images.bin", images.size(), Digest::of(images).hex()},
                              {"labels.bin", labels.size(), Digest::of(labels).hex()}},
                    .official_address = "file:///official/",
                    .downloads = {"toy.tar.gz"},
                    .package = {data::Package::Manager::npm, "toy@1.0.0", 1000}};

  TemporaryFolder work;
  const fs::path cached = work.path() / "cache/toy";
  ScopedEnvironment environment{{{"FLOWRUN_DATA", cached.parent_path()},
                                 {"FLOWRUN_DATA_SOURCES", ""},
                                 {"FLOWRUN_DATA_TIMEOUT", std::nullopt},
                                 {"no_proxy", "127.0.0.1"}}};

  std::vector<std::string> statuses;
  std::pair<std::uint64_t, std::uint64_t> last_progress;

  fs::path find(const std::string& given = "") {
    return data::find(toy, given,
                      {.status = [&](std::string_view line) { statuses.emplace_back(line); },
                       .bytes = [&](auto done, auto total) { last_progress = {done, total}; }});
  }

  void use_sources(const std::string& list) { environment.set("FLOWRUN_DATA_SOURCES", list); }

  fs::path put(const fs::path& name, std::string_view content) const {
    fs::path path = work.path() / name;
    fs::create_directories(path.parent_path());
    write_file(path, content);
    return path;
  }

  void expect_toy_in(const fs::path& folder) const {
    EXPECT_EQ(read_file(folder / "images.bin"), images);
    EXPECT_EQ(read_file(folder / "labels.bin"), labels);
  }

  /// Every file under the cache but its lock.
  std::vector<std::string> cache_contents() const {
    std::vector<std::string> names;
    for (const fs::path& path : fs::recursive_directory_iterator(cached.parent_path())) {
      if (fs::is_directory(path) || path.extension() == ".lock") continue;
      names.push_back(path.lexically_relative(cached.parent_path()));
    }
    std::ranges::sort(names);
    return names;
  }
};

}  // namespace flowrun::testing
