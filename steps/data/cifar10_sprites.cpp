#include "cifar10_sprites.hpp"

#include <span>
#include <utility>

#include <fmt/format.h>

#include <flowrun/data/users_files.hpp>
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

/// A row for each image.
Picture read_sprite(const fs::path& file) {
  Picture sprite = read_picture(file);
  if (std::cmp_not_equal(sprite.width, image_area) ||
      std::cmp_not_equal(sprite.height, batch_size)) {
    throw Error(fmt::format("{}: it has {} by {} pixels, not {} by {}", file.filename().native(),
                            sprite.width, sprite.height, image_area, batch_size));
  }
  return sprite;
}

/// A record is a label, then a plane for each colour.
std::string as_records(const Picture& sprite, std::span<const std::uint8_t> labels) {
  constexpr std::size_t pixel_size = 4;
  std::span pixels(sprite.pixels);
  std::string records(labels.size() * (1 + (image_area * channels)), '\0');
  char* next = records.data();
  for (const std::uint8_t label : labels) {
    *next++ = static_cast<char>(label);
    for (std::size_t channel = 0; channel < channels; ++channel) {
      for (std::size_t i = 0; i < image_area; ++i)
        *next++ = static_cast<char>(pixels[(i * pixel_size) + channel]);
    }
    pixels = pixels.subspan(image_area * pixel_size);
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
