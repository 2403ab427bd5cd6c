#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/formats/export.hpp>
#include <flowrun/formats/npy.hpp>
#include <flowrun/formats/safetensors.hpp>
#include <flowrun/formats/state_dict.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun {
namespace {

bool is_model(const Envelope& envelope) {
  return envelope.format == formats::value && envelope.type.starts_with("model<");
}

Envelope weights_of(const ArtifactStore& store, const Artifact& model) {
  const Document fields = load_document(store, model);
  const auto weights =
      fields.contains("weights") ? artifact_in(fields.at("weights")) : std::nullopt;
  if (!weights) throw Error("the stored model has no weights");
  return store.envelope(*weights);
}

void check_fit(const Envelope& envelope, std::string_view format) {
  const std::vector<std::string> fitting = export_formats(envelope);
  if (std::ranges::count(fitting, format) > 0) return;
  throw UsageError(
      fmt::format("an artifact of type {} cannot be exported as '{}'; {}", envelope.type, format,
                  fitting.empty() ? "only models and tensors have export formats"
                                  : fmt::format("choose from {}", fmt::join(fitting, ", "))));
}

}  // namespace

std::vector<std::string> export_formats(const Envelope& envelope) {
  if (envelope.format != formats::safetensors && !is_model(envelope)) return {};
  if (envelope.type == "tensor") return {"npy", "safetensors", "pt"};
  return {"safetensors", "pt"};
}

void export_as(ArtifactStore& store, const Artifact& artifact, std::string_view format,
               const ChunkHandler& out) {
  const Envelope envelope = store.envelope(artifact);
  check_fit(envelope, format);
  const Payload payload =
      store.payload(is_model(envelope) ? weights_of(store, artifact) : envelope);
  const auto tensors = read_safetensors(payload.bytes, "the stored " + envelope.type);
  if (format == "safetensors") {
    out(payload.bytes);
  } else if (format == "pt") {
    write_state_dict(tensors, out);
  } else if (tensors.size() == 1) {
    write_npy(tensors.front().tensor, out);
  } else {
    throw Error(fmt::format("the stored tensor holds {} tensors, not one", tensors.size()));
  }
}

}  // namespace flowrun
