#include "backends/hosts/messages.hpp"

#include <cstring>

#include <flowrun/artifacts/values.hpp>

namespace flowrun::hosts {

template <class T>
std::string pack(const T& value) {
  const std::string cbor = encode(value);
  const std::uint64_t size = cbor.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + cbor;
}

template <class T>
std::optional<T> unpack(std::string_view& bytes) {
  std::uint64_t size = 0;
  if (bytes.size() < sizeof size) return std::nullopt;
  bytes.copy(reinterpret_cast<char*>(&size), sizeof size);
  if (bytes.size() - sizeof size < size) return std::nullopt;
  T value = decode<T>(bytes.substr(sizeof size, size));
  bytes.remove_prefix(sizeof size + size);
  return value;
}

std::vector<Artifact> artifacts_in(const Executor::Event& event) {
  std::vector<Artifact> artifacts;
  if (const Checkpoint* checkpoint = checkpoint_in(event)) {
    artifacts.push_back(checkpoint->state);
    for (const NamedArtifact& kept : checkpoint->kept) artifacts.push_back(kept.artifact);
  }
  if (const auto* ended = std::get_if<Executor::Ended>(&event)) {
    artifacts = ended->result.outputs;
    for (const NamedArtifact& kept : ended->result.kept) artifacts.push_back(kept.artifact);
  }
  std::erase_if(artifacts, [](const Artifact& artifact) { return artifact.inline_envelope(); });
  return artifacts;
}

void drop_older_checkpoints(std::vector<Executor::Event>& events) {
  auto checkpoints = std::ranges::count_if(events, checkpoint_in);
  std::erase_if(events,
                [&](const auto& event) { return checkpoint_in(event) && --checkpoints > 0; });
}

#define FLOWRUN_PACKED(Type)              \
  template std::string pack(const Type&); \
  template std::optional<Type> unpack(std::string_view&)  // NOLINT(bugprone-macro-parentheses)

FLOWRUN_PACKED(Request);
FLOWRUN_PACKED(Response);
FLOWRUN_PACKED(JobSpec);
FLOWRUN_PACKED(Executor::Event);

}  // namespace flowrun::hosts
