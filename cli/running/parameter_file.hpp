#pragma once

#include <flowrun/artifacts/document.hpp>

namespace flowrun::cli {

/// A UTF-8 file, less any byte order mark. Throws `UsageError`.
std::string read_text_file(const fs::path& path);

/// An object from parameters' names to their values, read from JSON or TOML. Throws `UsageError`.
Document read_parameter_file(const fs::path& path);

}  // namespace flowrun::cli
