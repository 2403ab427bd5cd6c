#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

namespace flowrun::cli {

/// Standard output, for results. Throws if it cannot be written.
void print(std::string_view text);
void print_json(const Document& json);

/// `format_table` aligns columns, drops any with only a heading, and keeps cells to one line.
using Table = std::vector<std::vector<std::string>>;
std::string format_table(const Table& rows, std::string_view indent = "");

/// In the local time zone, to the second.
std::string format_time(double unix_seconds);
/// ISO 8601 in UTC, or null.
Document json_time(std::optional<double> unix_seconds);
}  // namespace flowrun::cli
