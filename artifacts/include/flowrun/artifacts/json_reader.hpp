#pragma once

// Internal to flowrun: any release may change what is here.

#include <flowrun/artifacts/document.hpp>

namespace flowrun {

/// Reads JSON from outside. It may have comments, but no repeated key and no nesting beyond the
/// limit. Throws `UsageError`. `outer_keys` gets the outermost object's keys as they were written,
/// since a `Document` sorts them.
Document parse_json(std::string_view text, std::vector<std::string>* outer_keys = nullptr);

}  // namespace flowrun
