#include <fmt/format.h>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/formats/export.hpp>
#include <flowrun/formats/safetensors.hpp>
#include <flowrun/report.hpp>

#include "store/archives/tar.hpp"
#include "web/api/tensors.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

void write_folder(const ArtifactStore& store, const Artifact& folder, const ChunkHandler& out) {
  TarWriter tar(out);
  const Document entries = load_document(store, folder);
  for (const auto& [name, node] : entries.items()) {
    const std::string path = path_inside(".", name);
    if (const auto file = artifact_in(node)) {
      const Envelope envelope = store.envelope(*file);
      tar.add_bytes(path, store.payload(envelope).bytes, envelope.executable);
    } else if (node.is_string()) {
      tar.add_link(path, node);
    } else {
      tar.add_folder(path);
    }
  }
  tar.finish();
}

void write_artifact_as(ArtifactStore store, const Artifact& artifact, const std::string& format,
                       const ChunkHandler& out) {
  if (format == "json") {
    out(json_text(as_json(store, artifact), 2) + "\n");
  } else if (format == "file" || format == "parquet" || format == formats::pickle) {
    out(store.payload(store.envelope(artifact)).bytes);  // Checked before any of it is sent.
  } else if (format == "tar.zst") {
    write_folder(store, artifact, out);
  } else if (is_dataset(store.envelope(artifact))) {
    const StoredDataset dataset(store, load_document(store, artifact));
    write_safetensors(
        std::array<NamedTensor, 2>{{{"inputs", dataset.inputs()}, {"labels", dataset.labels()}}},
        out);
  } else {
    export_as(store, artifact, format, out);
  }
}

Download log_download(Request& request) {
  const TaskRecord task = request.task();
  const int attempt = request.number<int>("attempt").value_or(task.attempts);
  const auto log = log_in_store(request, task, attempt);
  if (!log) throw UsageError(fmt::format("attempt {} of {} has no log", attempt, task.name));
  return {fmt::format("{}-attempt-{}.log", task.name, attempt),
          [path = *log](const ChunkHandler& out) { read_in_chunks(path, out); }};
}

}  // namespace

std::vector<std::string> download_formats(const Envelope& envelope) {
  if (auto exports = export_formats(envelope); !exports.empty()) return exports;
  if (is_dataset(envelope)) return {"safetensors", "json"};
  if (envelope.type == report::Image::artifact_type) return {"file"};
  if (envelope.type == Codec<Directory>::type()) return {"tar.zst"};
  if (envelope.format == formats::value) return {"json"};
  return {envelope.format == formats::bytes ? "file" : envelope.format};
}

Download download_of(Request& request) {
  const std::string format = request.text("format");
  if (format == "log") return log_download(request);
  Artifact artifact = request.artifact();
  if (request.store().envelope(artifact).type == report::Image::artifact_type)
    artifact = field_artifact(load_document(request.store(), artifact), "file");
  const Envelope envelope = request.store().envelope(artifact);
  const std::vector<std::string> formats = download_formats(envelope);
  if (std::ranges::count(formats, format) == 0) {
    throw UsageError(fmt::format("an artifact of type {} has no format '{}'{}", envelope.type,
                                 format, suggest(format, formats)));
  }
  const std::string name = request.address().artifact;
  return {envelope.file_name.empty() ? fmt::format("{}.{}", name.empty() ? "input" : name, format)
                                     : envelope.file_name,
          [store = request.store(), artifact, format](const ChunkHandler& out) {
            write_artifact_as(store, artifact, format, out);
          }};
}

}  // namespace flowrun::web
