#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

enum class Split : std::uint8_t { train, test };

/// Images of one size, each with the index of its class.
struct LabelledImages {
  std::int64_t channels = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
  /// By image, then channel, row and column (NCHW).
  std::vector<std::uint8_t> pixels{};
  std::vector<std::uint8_t> labels{};
  std::vector<std::string> classes{};

  std::int64_t count() const { return static_cast<std::int64_t>(labels.size()); }
};

/// Reads a folder laid out like the one that `find_cifar10` returns, with any number of records in
/// each file. A truncated file or a label out of range is a `UsageError` that names the file and
/// the record, counting from 0.
LabelledImages read_cifar10(const fs::path& folder, Split split);

/// The same for `find_fashion_mnist`.
LabelledImages read_fashion_mnist(const fs::path& folder, Split split);

/// The name of each class, by label.
std::vector<std::string> cifar10_classes();
std::vector<std::string> fashion_mnist_classes();

}  // namespace flowrun
