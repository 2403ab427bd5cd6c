#include "run/reach.hpp"

#include <flowrun/support/error.hpp>

namespace flowrun {

bool Reach::includes(const BlobStore& blobs, const Digest& digest) try {
  if (!has_outage_ || fs::exists(blobs.path_of(digest))) return true;
  return !is_home_down_ && (blobs.is_marked_as_lost(digest) || blobs.contains(digest));
} catch (const Error&) {
  is_home_down_ = true;
  return false;
}

}  // namespace flowrun
