#pragma once

#include <string>
#include <vector>

#include "running/build.hpp"

namespace flowrun::cli {

/// Builds a flow from one C++ file, in the user's cache, and gives its executable. It builds again
/// only when the content of the file, of a header or of flowrun's libraries has changed.
fs::path compile_flow(const fs::path& source, const Build& build);

/// The prerequisites in a compiler's dependency file.
std::vector<std::string> parse_dependencies(std::string_view rule);

}  // namespace flowrun::cli
