#include "codecs/views.hpp"

#include <algorithm>
#include <array>

#include <flowrun/formats/safetensors.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun::steps {
namespace {

struct TypeNames {
  Dtype stored;
  at::ScalarType in_libtorch;
};

constexpr auto element_types = std::to_array<TypeNames>({
    {Dtype::boolean, at::kBool},
    {Dtype::uint8, at::kByte},
    {Dtype::uint16, at::kUInt16},
    {Dtype::uint32, at::kUInt32},
    {Dtype::uint64, at::kUInt64},
    {Dtype::int8, at::kChar},
    {Dtype::int16, at::kShort},
    {Dtype::int32, at::kInt},
    {Dtype::int64, at::kLong},
    {Dtype::float16, at::kHalf},
    {Dtype::bfloat16, at::kBFloat16},
    {Dtype::float32, at::kFloat},
    {Dtype::float64, at::kDouble},
    {Dtype::complex64, at::kComplexFloat},
});

}  // namespace

TensorMemory TensorMemory::map(const fs::path& file) {
  const auto size = static_cast<std::int64_t>(fs::file_size(file));
  if (size == 0) return copy({});
  return TensorMemory(at::from_file(file.native(), /*shared=*/false, size, at::kByte));
}

TensorMemory TensorMemory::copy(std::string_view bytes) {
  torch::Tensor copied = at::empty({std::ssize(bytes)}, at::kByte);
  std::ranges::copy(bytes, static_cast<char*>(copied.data_ptr()));
  return TensorMemory(std::move(copied));
}

std::string_view TensorMemory::bytes() const { return view_of(bytes_).bytes; }

torch::Tensor TensorMemory::tensor(const TensorView& view) const {
  const auto type = std::ranges::find(element_types, view.dtype, &TypeNames::stored)->in_libtorch;
  if (view.bytes.empty()) return at::empty(view.shape, type);

  const std::int64_t offset = view.bytes.data() - bytes().data();
  torch::Tensor part = bytes_.narrow(0, offset, std::ssize(view.bytes));
  if (offset % static_cast<std::int64_t>(size_of(view.dtype)) != 0) part = part.clone();
  return at::from_blob(part.data_ptr(), view.shape, [part](void* /*data*/) {}, type);
}

Weights TensorMemory::safetensors(std::string_view origin) const {
  Weights weights;
  for (const auto& [name, view] : read_safetensors(bytes(), origin)) {
    weights.tensors.emplace_back(name, tensor(view));
  }
  return weights;
}

torch::Tensor plain_tensor(const torch::Tensor& tensor) {
  if (!tensor.defined()) {
    throw Error("an undefined tensor cannot be stored; use a std::optional for one that may be");
  }
  if (tensor.layout() != at::kStrided || tensor.is_quantized() || tensor.is_nested()) {
    throw Error("only a dense tensor can be stored, not one of type " + tensor.toString());
  }
  return tensor.detach().cpu().resolve_conj().resolve_neg().contiguous();
}

TensorView view_of(const torch::Tensor& tensor) {
  const auto* const type =
      std::ranges::find(element_types, tensor.scalar_type(), &TypeNames::in_libtorch);
  if (type == element_types.end()) {
    throw Error(c10::str("safetensors cannot hold a tensor of type ", tensor.scalar_type()));
  }
  return {.dtype = type->stored,
          .shape = tensor.sizes().vec(),
          .bytes = {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()}};
}

}  // namespace flowrun::steps
