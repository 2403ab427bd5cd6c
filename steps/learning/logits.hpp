#pragma once

#include <torch/types.h>

#include <flowrun/support/error.hpp>

namespace flowrun::steps {

/// Throws unless there is a row for each sample and a column for each class. Left to the loss, a
/// label out of range would be an assertion inside a GPU kernel.
inline void check_logits(const torch::Tensor& logits, std::int64_t samples, std::int64_t classes) {
  if (logits.dim() == 2 && logits.size(0) == samples && logits.size(1) >= classes) return;
  throw Error(c10::str("the model gives logits of shape ", logits.sizes(), ", but ", samples,
                       " samples with labels up to ", classes - 1, " need [", samples, ", ",
                       classes, "]"));
}

}  // namespace flowrun::steps
