#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// How a search for data reports on itself. Either callback may be left empty.
struct DataProgress {
  /// One line, each time that something new begins or a source fails.
  std::function<void(std::string_view line)> status{};
  /// Called often during a download, with a `total` of 0 if that is unknown.
  std::function<void(std::uint64_t done, std::uint64_t total)> bytes{};
};

/// A folder that holds CIFAR-10's six binary files, each checked against its official SHA-256 sum.
/// It may hold other files too.
///
/// `given` is the folder, its parent or an archive; if it is not the official data, that is a
/// `UsageError`. When it is empty, the data comes from the cache (`FLOWRUN_DATA`), which is filled
/// from the first source in `FLOWRUN_DATA_SOURCES` that works.
fs::path find_cifar10(const std::string& given, const DataProgress& progress = {});

/// The same for Fashion-MNIST's four IDX files, unzipped.
fs::path find_fashion_mnist(const std::string& given, const DataProgress& progress = {});

}  // namespace flowrun
