#include <limits>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/formats/tensor_view.hpp>
#include <flowrun/support/error.hpp>

#include "dtypes.hpp"

namespace flowrun {

std::string_view name_of(Dtype dtype) { return facts_of(dtype).name; }

std::size_t size_of(Dtype dtype) { return facts_of(dtype).size; }

std::size_t byte_count(Dtype dtype, std::span<const std::int64_t> shape) {
  auto count = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw Error(fmt::format("the shape {} has a negative extent", shape));
    if (extent == 0) continue;  // The strides of an empty tensor must not overflow either.
    if (count > std::numeric_limits<std::int64_t>::max() / extent) {
      throw Error(fmt::format("the shape {} is too large", shape));
    }
    count *= extent;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<std::size_t>(count);
}

std::string TensorView::describe() const { return fmt::format("{}{}", name_of(dtype), shape); }

void TensorView::check() const {
  if (const std::size_t needed = byte_count(dtype, shape); needed != bytes.size()) {
    throw Error(
        fmt::format("{} takes {} bytes, but there are {}", describe(), needed, bytes.size()));
  }
}

void check_tensors(std::span<const NamedTensor> tensors) {
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    if (!names.insert(name).second) throw Error(fmt::format("two tensors are named '{}'", name));
    try {
      tensor.check();
    } catch (const Error& error) {
      throw Error(fmt::format("tensor '{}': {}", name, error.what()));
    }
  }
}

}  // namespace flowrun
