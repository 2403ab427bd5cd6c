#pragma once

#include <map>
#include <string>

#include "model/records.hpp"

namespace flowrun {

/// The first file of a run's archive.
struct RunManifest {
  static constexpr const char* file_name = "flowrun-export.json";
  static constexpr const char* catalog_name = "catalog.sqlite";
  static constexpr int format = 1;

  /// In the archive's catalog.
  RunId run = 0;
  /// Every other file's name, with its SHA-256 in hexadecimal.
  std::map<std::string, std::string> files{};

  /// Whether it is "logs/RUN/FILE", with a plain name for the file.
  static bool is_log_name(std::string_view name);

  std::string to_text() const;
  /// Throws `UsageError`, also for a later format, and for a name that no export has.
  static RunManifest parse(std::string_view text);
};

}  // namespace flowrun
