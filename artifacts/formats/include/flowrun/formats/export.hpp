#pragma once

// Internal to flowrun: any release may change what is here.

#include <string>
#include <string_view>
#include <vector>

#include <flowrun/artifacts/store.hpp>

namespace flowrun {

/// The formats that an artifact can be exported in, best first: "safetensors" and "pt" for a model
/// or its weights, "npy" too for a tensor, and none for anything else.
std::vector<std::string> export_formats(const Envelope& envelope);

/// Streams the artifact in a format that other programs read. One that does not fit is a
/// `UsageError`, thrown before any output.
void export_as(ArtifactStore& store, const Artifact& artifact, std::string_view format,
               const ChunkHandler& out);

}  // namespace flowrun
