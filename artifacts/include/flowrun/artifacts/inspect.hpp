#pragma once

// Internal to flowrun: any release may change what is here.

#include <flowrun/artifacts/document.hpp>

namespace flowrun {

/// The artifact as pure JSON. Whatever is not a plain value, such as a file, appears as its type,
/// preview and digest; NaN and the infinities appear as "NaN", "Infinity" and "-Infinity".
Document as_json(const ArtifactStore& store, const Artifact& artifact);
Document as_json(const ArtifactStore& store, const Document& document);

/// Valid JSON text, even if a string is not UTF-8. A negative indent gives one line.
std::string json_text(const Document& json, int indent = -1);

/// A string as it is; any other value as one line of JSON.
std::string to_text(const ArtifactStore& store, const Artifact& artifact);

/// The start of the document, as one short line.
std::string preview_of(const ArtifactStore& store, const Document& document);

}  // namespace flowrun
