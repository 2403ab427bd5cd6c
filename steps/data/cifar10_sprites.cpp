#include "cifar10_sprites.hpp"

#include <png.h>

#include <memory>
#include <span>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::data {
namespace {

constexpr std::size_t training_batches = 5;
constexpr std::size_t batch_size = 10'000;
constexpr std::size_t image_area = 1024;
constexpr std::size_t channels = 3;

// The package spells them so.
constexpr auto training_labels = "train_lables.json";
constexpr auto test_labels = "test_lables.json";

std::string training_batch(std::size_t index) { return fmt::format("data_batch_{}", index + 1); }

std::vector<std::uint8_t> read_labels(const fs::path& file, std::size_t count) {
  const std::string text = read_file(file);
  const std::string_view list = trim(text);
  std::vector<std::uint8_t> labels;
  if (list.starts_with('[') && list.ends_with(']')) {
    for (const std::string& item : split(list.substr(1, list.size() - 2), ',')) {
      const auto label = parse_number<std::uint8_t>(trim(item));
      if (!label) break;
      labels.push_back(*label);
    }
  }
  if (labels.size() != count) {
    throw Error(fmt::format("{} is not a list of {} labels", file.filename().native(), count));
  }
  return labels;
}

/// Red, green and blue for each pixel in turn.
std::string read_sprite(const fs::path& file) {
  const auto refuse = [&](std::string_view problem) {
    throw Error(fmt::format("{}: {}", file.filename().native(), problem));
  };
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, decltype(&png_image_free)> release(&image, png_image_free);
  if (png_image_begin_read_from_file(&image, file.c_str()) == 0) refuse(image.message);
  if (image.width != image_area || image.height != batch_size) {
    refuse(fmt::format("it has {} by {} pixels, not {} by {}", image.width, image.height,
                       image_area, batch_size));
  }
  image.format = PNG_FORMAT_RGB;
  std::string pixels(batch_size * image_area * channels, '\0');
  if (png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr) == 0) refuse(image.message);
  return pixels;
}

/// A record is a label, then a plane for each colour.
std::string as_records(std::string_view pixels, std::span<const std::uint8_t> labels) {
  std::string records(labels.size() + pixels.size(), '\0');
  char* next = records.data();
  for (const std::uint8_t label : labels) {
    *next++ = static_cast<char>(label);
    for (std::size_t channel = 0; channel < channels; ++channel) {
      for (std::size_t i = 0; i < image_area; ++i) *next++ = pixels[i * channels + channel];
    }
    pixels.remove_prefix(image_area * channels);
  }
  return records;
}

}  // namespace

std::vector<std::string> cifar10_sprite_files() {
  std::vector<std::string> names{training_labels, test_labels, "test_batch.png"};
  for (std::size_t i = 0; i < training_batches; ++i) names.push_back(training_batch(i) + ".png");
  return names;
}

void convert_cifar10_sprites(const fs::path& from, const fs::path& into) {
  const auto convert = [&](const std::string& batch, std::span<const std::uint8_t> labels) {
    PendingFile file(into);
    file.write(as_records(read_sprite(from / (batch + ".png")), labels));
    file.publish(into / (batch + ".bin"));
  };
  const auto labels = read_labels(from / training_labels, training_batches * batch_size);
  for (std::size_t i = 0; i < training_batches; ++i) {
    convert(training_batch(i), std::span(labels).subspan(i * batch_size, batch_size));
  }
  convert("test_batch", read_labels(from / test_labels, batch_size));
}

}  // namespace flowrun::data
