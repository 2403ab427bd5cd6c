#pragma once

// Internal to flowrun: any release may change what is here.

#include <span>

#include <flowrun/formats/tensor_view.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// Writes a `.pt` file that `torch.load(weights_only=True)` reads as a dict of CPU tensors, in the
/// given order. Copies no tensor.
void write_state_dict(std::span<const NamedTensor> tensors, const ChunkHandler& out);

}  // namespace flowrun
