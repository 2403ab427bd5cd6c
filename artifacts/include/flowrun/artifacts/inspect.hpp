#pragma once

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>

// Internal to flowrun: any release may change what is here.

namespace flowrun {

/// Reads JSON from outside. It may have comments, but no repeated key and no nesting beyond the
/// limit. Throws `UsageError`. `outer_keys` gets the outermost object's keys as they were written,
/// since a `Document` sorts them.
Document parse_json(std::string_view text, std::vector<std::string>* outer_keys = nullptr);

/// The artifact as pure JSON. Whatever is not a plain value, such as a file, appears as its type,
/// preview and digest; NaN and the infinities appear as "NaN", "Infinity" and "-Infinity".
Document as_json(const ArtifactStore& store, const Artifact& artifact);
Document as_json(const ArtifactStore& store, const Document& document);

/// Valid JSON text, even if a string is not UTF-8. A negative indent gives one line.
std::string json_text(const Document& json, int indent = -1);

/// Null for the empty text.
Document or_null(const std::string& text);
template <class T>
Document or_null(const std::optional<T>& value) {
  return value ? Document(*value) : Document();
}

/// A string as it is; any other value as one line of JSON.
std::string to_text(const ArtifactStore& store, const Artifact& artifact);

/// The start of the document, as one short line.
std::string preview_of(const ArtifactStore& store, const Document& document);

}  // namespace flowrun
