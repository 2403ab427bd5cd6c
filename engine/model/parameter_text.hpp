#pragma once

#include <optional>
#include <vector>

#include <flowrun/artifacts/document.hpp>

namespace flowrun {

/// Reads a value of the given type tag as people type it. A string is taken exactly; a list may do
/// without brackets and quotes; a struct is JSON. Throws `UsageError`. The flow has the last word
/// on whether the result fits.
Document parse_typed(std::string_view text, std::string_view type);

/// Whether the type is given as bare text: a string, or a path.
bool is_textual(std::string_view type);

/// Words as the text of a list parameter.
std::string as_list(const std::vector<std::string>& words);

/// For a parameter from `flowrun::input`, the type of the artifact that its address must name.
std::optional<std::string> addressed_type(std::string_view type);

}  // namespace flowrun
