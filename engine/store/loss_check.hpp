#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/artifacts/store.hpp>

namespace flowrun {

/// Tells which blobs are still worth reading once a place has been out of reach, so that a server
/// that is down is waited for once, and not for each blob.
class Outages {
 public:
  void note() { has_outage_ = true; }
  bool is_worth_reading(const BlobStore& blobs, const Digest& digest);

 private:
  bool has_outage_ = false;
  bool is_home_down_ = false;
};

/// Finds out whether artifacts can still be read. It looks at each blob once.
class LossCheck {
 public:
  enum class Depth : std::uint8_t {
    /// Reads what is in the current folder. Of a payload elsewhere, it asks whether it is there and
    /// has not been found damaged. What is out of reach counts as sound.
    nearby,
    everything
  };

  LossCheck(const ArtifactStore& store, Depth depth) : store_(&store), depth_(depth) {}

  /// What is wrong with the artifact's first missing or damaged blob. At full depth, throws if a
  /// blob cannot be checked, as when a server is out of reach.
  std::optional<std::string> loss_in(const Artifact& artifact);
  std::size_t blobs_seen() const { return envelopes_.size() + payloads_.size(); }
  /// Why the first blob that could not be checked was out of reach.
  const std::optional<std::string>& outage() const { return outage_; }

 private:
  std::optional<std::string> examine(const Artifact& artifact);
  std::optional<std::string> loss_of_payload(const Digest& digest);
  std::optional<std::string> loss_while(const Digest& digest, const std::function<void()>& reading);

  const ArtifactStore* store_;
  Depth depth_;
  std::optional<std::string> outage_;
  Outages outages_;
  std::unordered_map<Digest, std::optional<std::string>> envelopes_;
  std::unordered_map<Digest, std::optional<std::string>> payloads_;
};

}  // namespace flowrun
