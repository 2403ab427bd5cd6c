#include "web/api/tensors.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <numbers>
#include <ranges>

#include <nlohmann/json.hpp>

#include <flowrun/formats/safetensors.hpp>

#include "web/api/api.hpp"
#include "web/api/request.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t most_tensors = 1000;
/// For all of an artifact's tensors together. Beyond it, statistics come from a sample.
constexpr std::size_t most_examined = std::size_t{16} << 20;
constexpr std::size_t histogram_bins = 32;
constexpr std::size_t corner_size = 16;

template <class Stored>
Stored stored_at(const TensorView& tensor, std::size_t index) {
  Stored value{};
  std::memcpy(&value, &tensor.bytes[index * sizeof value], sizeof value);
  return value;
}

double from_float16(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? HUGE_VAL : std::nan("");
  return bits >> 15 ? -magnitude : magnitude;
}

/// Every element, or `most` of them that are spread evenly and in step with no dimension.
std::vector<double> examined_values(const TensorView& tensor, std::size_t most) {
  const std::size_t count = element_count(tensor);
  std::vector<double> values(std::min(count, most));
  double position = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto spread = static_cast<std::size_t>(position * static_cast<double>(count - 1));
    values[i] = element_at(tensor, count <= most ? i : spread);
    position += std::numbers::phi - 1;
    if (position >= 1) position -= 1;
  }
  return values;
}

Document statistics_of(std::vector<double> values) {
  Document json{{"examined", values.size()}};
  json["not_finite"] = std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return json;
  const auto [low, high] = std::ranges::minmax(values);
  const auto count = static_cast<double>(values.size());
  double mean = 0;
  for (const double value : values) mean += value / count;
  double variance = 0;
  std::array<std::size_t, histogram_bins> histogram{};
  for (const double value : values) {
    variance += (value - mean) * (value - mean) / count;
    // Halved, so that the widest range of doubles does not overflow.
    const double position = high / 2 > low / 2 ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;
    ++histogram[std::min(histogram_bins - 1, static_cast<std::size_t>(position * histogram_bins))];
  }
  json.update({{"min", low},
               {"max", high},
               {"mean", mean},
               {"deviation", std::sqrt(variance)},
               {"histogram", histogram}});
  return json;
}

/// The top left of the first matrix in the last two dimensions.
Document corner_of(const TensorView& tensor) {
  Document rows = Document::array();
  if (element_count(tensor) == 0) return rows;
  const auto extent = [&](std::size_t from_end) {
    const std::size_t rank = tensor.shape.size();
    return rank > from_end ? static_cast<std::size_t>(tensor.shape[rank - 1 - from_end]) : 1;
  };
  for (std::size_t row = 0; row < std::min(extent(1), corner_size); ++row) {
    Document& cells = rows.emplace_back(Document::array());
    for (std::size_t column = 0; column < std::min(extent(0), corner_size); ++column) {
      const double value = element_at(tensor, row * extent(0) + column);
      cells.push_back(std::isfinite(value) ? Document(value) : Document(std::to_string(value)));
    }
  }
  return rows;
}

constexpr std::size_t most_pictures = 48;
constexpr std::size_t most_picture_bytes = std::size_t{8} << 20;
constexpr std::size_t most_labels = 100;

struct PictureShape {
  std::size_t channels;
  std::size_t height;
  std::size_t width;

  std::size_t size() const { return channels * height * width; }
};

/// For [N, H, W], and [N, C, H, W] with one channel or three.
std::optional<PictureShape> picture_shape(const TensorView& inputs) {
  const std::vector<std::size_t> shape(inputs.shape.begin(), inputs.shape.end());
  if (inputs.bytes.empty()) return std::nullopt;
  if (shape.size() == 3) return PictureShape{1, shape[1], shape[2]};
  if (shape.size() == 4 && (shape[1] == 1 || shape[1] == 3))
    return PictureShape{shape[1], shape[2], shape[3]};
  return std::nullopt;
}

/// As a `report::Bitmap` holds them. Anything but bytes is stretched from black to white.
std::string pixels_of(const TensorView& inputs, const PictureShape& shape, std::size_t sample) {
  std::vector<double> values(shape.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t planar = i % shape.channels * shape.height * shape.width + i / shape.channels;
    values[i] = element_at(inputs, sample * shape.size() + planar);
  }
  const auto [low, high] = inputs.dtype == Dtype::uint8 ? std::ranges::minmax({0.0, 255.0})
                                                        : std::ranges::minmax(values);
  std::string pixels;
  for (const double value : values) {
    const double level = 255 * (value - low) / (high - low);
    pixels += static_cast<char>(std::isfinite(level) ? std::lround(level) : 0);
  }
  return pixels;
}

}  // namespace

StoredTensors::StoredTensors(const ArtifactStore& store, const Artifact& artifact)
    : payload(store.payload(store.envelope(artifact))),
      tensors(read_safetensors(payload.bytes, "the stored tensor")) {}

std::size_t element_count(const TensorView& tensor) {
  return tensor.bytes.size() / size_of(tensor.dtype);
}

double element_at(const TensorView& tensor, std::size_t index) {
  switch (tensor.dtype) {
    case Dtype::boolean:
    case Dtype::uint8:
      return stored_at<std::uint8_t>(tensor, index);
    case Dtype::uint16:
      return stored_at<std::uint16_t>(tensor, index);
    case Dtype::uint32:
      return stored_at<std::uint32_t>(tensor, index);
    case Dtype::uint64:
      return static_cast<double>(stored_at<std::uint64_t>(tensor, index));
    case Dtype::int8:
      return stored_at<std::int8_t>(tensor, index);
    case Dtype::int16:
      return stored_at<std::int16_t>(tensor, index);
    case Dtype::int32:
      return stored_at<std::int32_t>(tensor, index);
    case Dtype::int64:
      return static_cast<double>(stored_at<std::int64_t>(tensor, index));
    case Dtype::float16:
      return from_float16(stored_at<std::uint16_t>(tensor, index));
    case Dtype::bfloat16:
      return std::bit_cast<float>(std::uint32_t{stored_at<std::uint16_t>(tensor, index)} << 16);
    case Dtype::float32:
      return stored_at<float>(tensor, index);
    case Dtype::complex64:
      return std::hypot(stored_at<float>(tensor, 2 * index),
                        stored_at<float>(tensor, 2 * index + 1));
    case Dtype::float64:
      break;
  }
  return stored_at<double>(tensor, index);
}

Document tensors_json(const StoredTensors& stored) {
  std::size_t total = 0;
  for (const auto& [name, tensor] : stored.tensors) total += element_count(tensor);
  const std::size_t listed = std::min(stored.tensors.size(), most_tensors);

  Document list = Document::array();
  for (const auto& [name, tensor] : stored.tensors | std::views::take(listed)) {
    const std::size_t most = total > most_examined ? most_examined / listed : total;
    Document& json = list.emplace_back(statistics_of(examined_values(tensor, most)));
    json.update({{"name", name},
                 {"dtype", name_of(tensor.dtype)},
                 {"shape", tensor.shape},
                 {"count", element_count(tensor)},
                 {"bytes", tensor.bytes.size()}});
    if (listed == 1) json["corner"] = corner_of(tensor);
  }
  return {{"list", list}, {"total", stored.tensors.size()}, {"count", total}};
}

bool is_dataset(const Envelope& envelope) {
  return envelope.type == "dataset" || envelope.type == "data-loader";
}

StoredDataset::StoredDataset(const ArtifactStore& store, const Document& fields)
    : inputs_(store, field_artifact(fields.value("dataset", fields), "inputs")),
      labels_(store, field_artifact(fields.value("dataset", fields), "labels")) {}

Document samples_json(const StoredDataset& dataset) {
  const TensorView& inputs = dataset.inputs();
  const TensorView& labels = dataset.labels();
  const auto label_at = [&](std::size_t i) { return std::llround(element_at(labels, i)); };
  std::map<std::int64_t, std::size_t> counts;
  for (std::size_t i = 0; i < element_count(labels); ++i) ++counts[label_at(i)];
  Document json{{"count", element_count(labels)},
                {"inputs", inputs.describe()},
                {"label_count", counts.size()},
                {"labels", Document::array()},
                {"pictures", Document::array()}};
  for (const auto& [label, count] : counts | std::views::take(most_labels))
    json["labels"].push_back({{"label", label}, {"count", count}});

  const auto shape = picture_shape(inputs);
  if (!shape) return json;
  const std::size_t shown =
      std::min({most_pictures, most_picture_bytes / shape->size(),
                element_count(inputs) / shape->size(), element_count(labels)});
  for (std::size_t i = 0; i < shown; ++i) {
    json["pictures"].push_back({{"label", label_at(i)},
                                {"width", shape->width},
                                {"height", shape->height},
                                {"pixels", base64(pixels_of(inputs, *shape, i))}});
  }
  return json;
}

}  // namespace flowrun::web
