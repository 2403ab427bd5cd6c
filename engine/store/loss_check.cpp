#include "store/loss_check.hpp"

#include <flowrun/support/error.hpp>

namespace flowrun {

bool Outages::is_worth_reading(const BlobStore& blobs, const Digest& digest) try {
  if (!has_outage_ || fs::exists(blobs.path_of(digest))) return true;
  return !is_home_down_ && (blobs.is_marked_as_lost(digest) || blobs.contains(digest));
} catch (const Error&) {
  is_home_down_ = true;
  return false;
}

std::optional<std::string> LossCheck::loss_in(const Artifact& artifact) {
  if (artifact.inline_envelope()) return std::nullopt;
  if (const auto known = envelopes_.find(artifact.digest()); known != envelopes_.end())
    return known->second;
  return envelopes_.emplace(artifact.digest(), examine(artifact)).first->second;
}

std::optional<std::string> LossCheck::examine(const Artifact& artifact) {
  Envelope envelope;
  auto first = loss_while(artifact.digest(), [&] { envelope = store_->envelope(artifact); });
  // All blobs are read, since only a blob that is marked as damaged is replaced from a host.
  if (envelope.blob) first = loss_of_payload(*envelope.blob);
  for (const Digest& part : envelope.references) {
    if (auto loss = loss_in(Artifact::stored(part)); !first) first = std::move(loss);
  }
  return first;
}

std::optional<std::string> LossCheck::loss_of_payload(const Digest& digest) {
  if (const auto known = payloads_.find(digest); known != payloads_.end()) return known->second;
  const BlobStore& blobs = store_->blobs();
  return payloads_[digest] = loss_while(digest, [&] {
           if (depth_ == Depth::everything || fs::exists(blobs.path_of(digest)) ||
               !blobs.contains(digest))
             blobs.read(digest, [](std::string_view) {});
         });
}

std::optional<std::string> LossCheck::loss_while(const Digest& digest,
                                                 const std::function<void()>& reading) try {
  if (outages_.is_worth_reading(store_->blobs(), digest)) reading();
  return std::nullopt;
} catch (const LostBlob& lost) {
  return lost.what();
} catch (const Error& error) {
  if (depth_ == Depth::everything) throw;
  // An outage is no reason to compute everything again. A task that needs the blob will say so.
  if (!outage_) outage_ = error.what();
  outages_.note();
  return std::nullopt;
}

}  // namespace flowrun
