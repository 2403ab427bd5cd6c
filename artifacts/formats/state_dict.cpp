// A .pt file is a zip archive: data.pkl is a pickle that rebuilds the tensors, and data/N holds the
// bytes of the Nth.

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <flowrun/formats/state_dict.hpp>

#include "bytes.hpp"
#include "dtypes.hpp"
#include "zip_writer.hpp"

namespace flowrun {
namespace {

/// A program for the stack machine of Python's pickle protocol 2.
class Pickle {
 public:
  /// Named as in Python's `pickletools`.
  enum class Op : std::uint8_t {
    mark = '(',
    empty_tuple = ')',
    stop = '.',
    binint = 'J',
    binpersid = 'Q',
    reduce = 'R',
    binunicode = 'X',
    global = 'c',
    setitem = 's',
    tuple = 't',
    empty_dict = '}',
    newfalse = 0x89,
    long1 = 0x8A,
  };

  Pickle& op(Op code) {
    bytes_ += static_cast<char>(code);
    return *this;
  }

  Pickle& global(std::string_view module, std::string_view name) {
    op(Op::global).bytes_ += fmt::format("{}\n{}\n", module, name);
    return *this;
  }

  Pickle& text(std::string_view text) {
    append_number<std::uint32_t>(op(Op::binunicode).bytes_,
                                 static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
    return *this;
  }

  Pickle& integer(std::int64_t number) {
    if (std::in_range<std::int32_t>(number)) {
      append_number<std::int32_t>(op(Op::binint).bytes_, static_cast<std::int32_t>(number));
    } else {
      append_number<std::uint8_t>(op(Op::long1).bytes_, sizeof number);
      append_number<std::int64_t>(bytes_, number);
    }
    return *this;
  }

  Pickle& integers(const std::vector<std::int64_t>& numbers) {
    op(Op::mark);
    for (const std::int64_t number : numbers) integer(number);
    return op(Op::tuple);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_ = "\x80\x02";
};

using enum Pickle::Op;

std::vector<std::int64_t> strides_of(const std::vector<std::int64_t>& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) {
    strides[i - 1] = strides[i] * std::max<std::int64_t>(shape[i], 1);
  }
  return strides;
}

/// PyTorch's newer types have no storage class: they are counted in bytes, and named afterwards.
void add_tensor(Pickle& pickle, const TensorView& tensor, std::size_t index) {
  const DtypeFacts& facts = facts_of(tensor.dtype);
  const bool typed = !facts.torch_storage.empty();
  pickle.global("torch._utils", typed ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3").op(mark);

  const auto length = static_cast<std::int64_t>(tensor.bytes.size() / (typed ? facts.size : 1));
  pickle.op(mark).text("storage");
  pickle.global(typed ? "torch" : "torch.storage", typed ? facts.torch_storage : "UntypedStorage");
  pickle.text(std::to_string(index)).text("cpu").integer(length).op(tuple).op(binpersid);

  // The offset, the shape, the strides, requires_grad, and no backward hooks.
  pickle.integer(0).integers(tensor.shape).integers(strides_of(tensor.shape)).op(newfalse);
  pickle.global("collections", "OrderedDict").op(empty_tuple).op(reduce);
  if (!typed) pickle.global("torch", facts.name);
  pickle.op(tuple).op(reduce);
}

}  // namespace

void write_state_dict(std::span<const NamedTensor> tensors, const ChunkHandler& out) {
  check_tensors(tensors);
  Pickle pickle;
  pickle.op(empty_dict);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    add_tensor(pickle.text(tensors[i].name), tensors[i].tensor, i);
    pickle.op(setitem);
  }

  ZipWriter zip(out);
  zip.add("archive/data.pkl", pickle.op(stop).bytes());
  zip.add("archive/byteorder", "little");
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    zip.add(fmt::format("archive/data/{}", i), tensors[i].tensor.bytes);
  }
  zip.add("archive/version", "3\n");
  zip.finish();
}

}  // namespace flowrun
