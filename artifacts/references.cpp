#include <flowrun/artifacts/references.hpp>

namespace flowrun {

std::set<Digest> blobs_of(const ArtifactStore& store, std::span<const Artifact> artifacts,
                          const std::function<void(const Digest&)>& before_reading) {
  std::vector<Digest> unread;
  for (const Artifact& artifact : artifacts) {
    if (!artifact.inline_envelope()) unread.push_back(artifact.digest());
  }
  std::set<Digest> envelopes;
  std::set<Digest> payloads;
  while (!unread.empty()) {
    const Digest digest = unread.back();
    unread.pop_back();
    if (!envelopes.insert(digest).second) continue;
    if (before_reading) before_reading(digest);
    const Envelope envelope = store.envelope(Artifact::stored(digest));
    if (envelope.blob) payloads.insert(*envelope.blob);
    unread.insert(unread.end(), envelope.references.begin(), envelope.references.end());
  }
  envelopes.merge(payloads);
  return envelopes;
}

}  // namespace flowrun
