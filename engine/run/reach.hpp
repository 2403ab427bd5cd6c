#pragma once

#include <flowrun/artifacts/blob_store.hpp>

namespace flowrun {

/// Tells which blobs are still worth reading once a place has been out of reach, so that a server
/// that is down is waited for once, and not for each blob.
class Reach {
 public:
  void note_outage() { has_outage_ = true; }
  bool includes(const BlobStore& blobs, const Digest& digest);

 private:
  bool has_outage_ = false;
  bool is_home_down_ = false;
};

}  // namespace flowrun
