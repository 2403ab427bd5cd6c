#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <flowrun/data/images.hpp>
#include <flowrun/data/sources.hpp>

namespace flowrun::data {

struct OfficialFile {
  std::string name;
  std::uint64_t size = 0;
  std::string sha256;
};

/// A copy of a data set in a package registry.
struct Package {
  enum class Manager : std::uint8_t { npm, apt };

  Manager manager = Manager::npm;
  std::string name{};
  /// Only for showing progress.
  std::uint64_t size = 0;
};

/// What a data set consists of, and where it is published.
struct DataSet {
  std::string title{};
  /// Its name in the cache.
  std::string folder{};
  /// Only these are ever checked, never an archive, since mirrors repack them.
  std::vector<OfficialFile> files{};

  /// A folder on the web, and what to download from it or from a mirror of it.
  std::string official_address{};
  std::vector<std::string> downloads{};
  Package package{};

  /// Files that hold the same data in another form, and how to make the official ones from them.
  std::vector<std::string> convertible_files{};
  std::function<void(const fs::path& from, const fs::path& into)> convert{};
  /// Says which record of a file is at fault, which a checksum cannot.
  std::function<LabelledImages(const fs::path& folder, Split)> read{};

  std::vector<std::string> file_names() const;
  /// No download or unpacked file may be larger, so that a wrong one cannot fill the disk.
  std::uint64_t size_limit() const;
};

DataSet cifar10();
DataSet fashion_mnist();

/// `find_cifar10`, for any data set.
fs::path find(const DataSet& data, const std::string& given, const DataProgress& progress);

}  // namespace flowrun::data
