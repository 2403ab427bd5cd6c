#pragma once

#include <flowrun/flow.hpp>

namespace flowrun::cli {

/// Where a command runs: in the user's folder or, on another machine, in a copy of its files.
struct WorkingFolder {
  Value<std::string> path;
  Value<std::vector<Directory>> copy;

  explicit WorkingFolder(Flow& flow)
      : path(flow.required<std::string>("folder", "Where the command runs")),
        copy(flow.param("files", std::vector<Directory>(),
                        "A folder to run in a copy of instead")) {}

  static fs::path of(const std::string& path, const std::vector<Directory>& copy) {
    return copy.empty() ? fs::path(path) : copy[0].path();
  }
};

}  // namespace flowrun::cli
