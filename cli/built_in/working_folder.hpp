#pragma once

#include <flowrun/flow.hpp>

namespace flowrun::cli {

/// Where a command runs: in the user's folder or, on another machine, in a copy of its files.
struct WorkingFolder {
  Value<std::string> path;
  Value<std::vector<Directory>> copy;

  explicit WorkingFolder(Flow& flow)
      : path(flow.required<std::string>("folder", "Where the command runs")),
        copy(flow.param("files", std::vector<Directory>(), "A folder to run in a copy of instead",
                        refuse_paths)) {
    flow.param("input", std::vector<std::string>(),
               "Files and folders that go along though ignored");
  }

  /// flowrun makes the copy itself, by the ignore rules.
  static void refuse_paths(const std::vector<Directory>& given) {
    if (!given.empty()) throw Error("give it on the command line, as --files FOLDER");
  }

  static fs::path of(const std::string& path, const std::vector<Directory>& copy) {
    return copy.empty() ? fs::path(path) : copy[0].path();
  }
};

}  // namespace flowrun::cli
