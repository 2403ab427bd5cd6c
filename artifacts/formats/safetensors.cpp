// The layout: the size of the header in 8 bytes, the header as JSON, then the tensors with no gaps.

#include <algorithm>
#include <limits>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/formats/safetensors.hpp>
#include <flowrun/support/error.hpp>

#include "bytes.hpp"
#include "dtypes.hpp"

namespace flowrun {
namespace {

using Json = nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";
/// The reference implementation's limit.
constexpr std::uint64_t largest_header = 100'000'000;

std::string_view take_json_header(std::string_view& bytes) {
  if (bytes.size() <= 8 || bytes[8] != '{') throw Error("not a safetensors file");
  const auto size = take_number<std::uint64_t>(bytes);
  if (size > largest_header) throw Error(fmt::format("its header claims to have {} bytes", size));
  if (size > bytes.size()) throw Error("the file is truncated within its header");
  const std::string_view header = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return header;
}

Json parse_header(std::string_view text, std::vector<std::string>& names) try {
  return parse_json(text, &names);
} catch (const Error& error) {
  throw Error(fmt::format("its header is damaged: {}", error.what()));
}

std::vector<std::int64_t> whole_numbers(const Json& entry, const char* field) {
  const auto is_whole = [](const Json& number) {
    return number.is_number_unsigned() &&
           number.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
  };
  const auto list = entry.find(field);
  if (list == entry.end() || !list->is_array() || !std::ranges::all_of(*list, is_whole)) {
    throw Error(fmt::format("its {} must be a list of whole numbers", field));
  }
  return list->get<std::vector<std::int64_t>>();
}

TensorView read_entry(const std::string& name, const Json& entry, std::string_view data) try {
  const auto label = entry.find("dtype");
  if (label == entry.end() || !label->is_string()) throw Error("it has no dtype");
  const auto dtype = find_dtype(&DtypeFacts::safetensors, label->get<std::string>());
  if (!dtype) throw Error(fmt::format("the dtype {} is not supported", label->get<std::string>()));

  const auto offsets = whole_numbers(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    throw Error("its data_offsets are not a range");
  const auto begin = static_cast<std::size_t>(offsets[0]);
  const auto end = static_cast<std::size_t>(offsets[1]);
  if (end > data.size()) {
    throw Error(fmt::format("the file is truncated: it lacks {} bytes", end - data.size()));
  }
  return {*dtype, whole_numbers(entry, "shape"), data.substr(begin, end - begin)};
} catch (const Error& error) {
  throw Error(fmt::format("tensor '{}': {}", name, error.what()));
}

void check_coverage(const std::vector<NamedTensor>& tensors, std::string_view data) {
  std::vector<std::pair<const char*, std::size_t>> extents;
  extents.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors)
    extents.emplace_back(tensor.bytes.data(), tensor.bytes.size());
  std::ranges::sort(extents);
  for (const auto& [start, size] : extents) {
    if (start != data.data()) throw Error("its tensors overlap or leave a gap");
    data.remove_prefix(size);
  }
  if (!data.empty()) throw Error(fmt::format("{} bytes follow its last tensor", data.size()));
}

std::string quoted_name(const std::string& name) try {
  if (name == metadata_key) throw Error(fmt::format("a tensor cannot be named {}", name));
  return Json(name).dump();
} catch (const Json::exception&) {
  throw Error(fmt::format("the tensor name {:?} is not UTF-8", name));
}

}  // namespace

std::vector<NamedTensor> read_safetensors(std::string_view bytes, std::string_view origin) try {
  std::vector<std::string> names;
  const Json header = parse_header(take_json_header(bytes), names);
  std::erase(names, metadata_key);
  std::vector<NamedTensor> tensors;
  tensors.reserve(names.size());
  for (const std::string& name : names)
    tensors.push_back({name, read_entry(name, header.at(name), bytes)});
  check_tensors(tensors);
  check_coverage(tensors, bytes);
  return tensors;
} catch (const Error& error) {
  throw UsageError(fmt::format("{}: {}", origin, error.what()));
}

void write_safetensors(std::span<const NamedTensor> tensors, const ChunkHandler& out) {
  check_tensors(tensors);
  // The widest elements go first, which aligns them all without gaps.
  std::vector<std::size_t> layout(tensors.size());
  std::iota(layout.begin(), layout.end(), 0);
  std::ranges::stable_sort(layout, std::greater(),
                           [&](std::size_t i) { return size_of(tensors[i].tensor.dtype); });

  std::vector<std::string> entries(tensors.size());
  std::size_t offset = 0;
  for (const std::size_t i : layout) {
    const auto& [name, tensor] = tensors[i];
    entries[i] = fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                             quoted_name(name), facts_of(tensor.dtype).safetensors,
                             fmt::join(tensor.shape, ","), offset, offset + tensor.bytes.size());
    offset += tensor.bytes.size();
  }
  std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  header.append(padding_for(header.size(), 8), ' ');

  std::string size;
  append_number<std::uint64_t>(size, header.size());
  out(size + header);
  for (const std::size_t i : layout) out(tensors[i].tensor.bytes);
}

}  // namespace flowrun
