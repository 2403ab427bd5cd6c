#pragma once

// Internal to flowrun: any release may change what is here.

#include <flowrun/support/error.hpp>

namespace flowrun {

/// A blob is known to be missing or damaged, as opposed to out of reach.
class LostBlob : public Error {
 public:
  using Error::Error;
};

}  // namespace flowrun
