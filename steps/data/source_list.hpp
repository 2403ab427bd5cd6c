#pragma once

#include "transfer.hpp"

namespace flowrun::data {

/// One place to get a data set from.
struct Source {
  /// For people; it shows no password.
  std::string name;
  /// Returns the archive, or the folder of files, that arrived.
  std::function<fs::path(const Transfer&)> fetch;
};

inline constexpr std::string_view default_sources = "official,packages";

/// Reads a list like that in FLOWRUN_DATA_SOURCES. Contacts none of them.
std::vector<Source> parse_sources(const DataSet& data, std::string_view list);

}  // namespace flowrun::data
