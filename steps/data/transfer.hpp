#pragma once

#include <chrono>

#include "data_set.hpp"

// The two ways of bringing data onto this machine. Neither checks what it brings.

namespace flowrun::data {

struct Transfer {
  /// An empty folder for what arrives.
  fs::path folder;
  /// How long a source may send nothing.
  std::chrono::milliseconds patience;
  std::uint64_t size_limit;
  /// Both callbacks are set.
  DataProgress progress;
};

/// Saves what is at an http, https or file address under `name`, and returns its path.
fs::path download(const std::string& address, const std::string& name, const Transfer& transfer);

/// Has the package's manager download it, as the user has configured it to, and returns the
/// archive. Nothing is installed, and none of the package's code runs.
fs::path download(const Package& package, const Transfer& transfer);

}  // namespace flowrun::data
