#include <utility>

#include <fmt/format.h>

#include <flowrun/data/images.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun {
namespace {

[[noreturn]] void refuse(const fs::path& file, std::string_view problem) {
  throw UsageError(fmt::format("{}: {}", file.native(), problem));
}

[[noreturn]] void refuse_truncated(const fs::path& file, std::size_t size,
                                   std::size_t record_size) {
  refuse(file, fmt::format("the file is truncated: record {} has {} of its {} bytes",
                           size / record_size, size % record_size, record_size));
}

void add_label(LabelledImages& images, char byte, const fs::path& file, std::size_t record) {
  const auto label = static_cast<std::uint8_t>(byte);
  if (label >= images.classes.size()) {
    refuse(file, fmt::format("record {} has the label {}, but labels go from 0 to {}", record,
                             label, images.classes.size() - 1));
  }
  images.labels.push_back(label);
}

void add_pixels(LabelledImages& images, std::string_view bytes) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
  images.pixels.insert(images.pixels.end(), first, first + bytes.size());
}

/// Each record is a label followed by an image.
void add_cifar10_batch(LabelledImages& images, const fs::path& file) {
  const auto record_size =
      static_cast<std::size_t>(1 + images.channels * images.height * images.width);
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  if (bytes.empty() || bytes.size() % record_size != 0) {
    refuse_truncated(file, bytes.size(), record_size);
  }
  for (std::size_t record = 0; record < bytes.size() / record_size; ++record) {
    add_label(images, bytes[record * record_size], file, record);
    add_pixels(images, bytes.substr(record * record_size + 1, record_size - 1));
  }
}

/// The records of an IDX file of bytes, each of which must have the given extents.
std::string_view idx_records(std::string_view bytes, const std::vector<std::int64_t>& extents,
                             const fs::path& file) {
  const auto take_number = [&] {
    if (bytes.size() < 4) refuse(file, "the file is truncated within its header");
    std::uint32_t number = 0;
    for (const char byte : bytes.substr(0, 4))
      number = number << 8 | static_cast<std::uint8_t>(byte);
    bytes.remove_prefix(4);
    return number;
  };
  constexpr std::uint32_t unsigned_bytes = 0x800;
  if (take_number() != unsigned_bytes + 1 + extents.size()) {
    refuse(file, fmt::format("not an IDX file of {}", extents.empty() ? "labels" : "images"));
  }
  const std::size_t count = take_number();
  std::size_t record_size = 1;
  for (const std::int64_t expected : extents) {
    const std::uint32_t extent = take_number();
    if (std::cmp_not_equal(extent, expected)) {
      refuse(file, fmt::format("its images have a side of {}, not {}", extent, expected));
    }
    record_size *= extent;
  }
  if (bytes.size() < count * record_size) refuse_truncated(file, bytes.size(), record_size);
  if (bytes.size() > count * record_size) {
    refuse(file, fmt::format("there is more in it than the {} records of its header", count));
  }
  return bytes;
}

}  // namespace

std::vector<std::string> cifar10_classes() {
  return {"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"};
}

std::vector<std::string> fashion_mnist_classes() {
  return {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
          "Sandal",      "Shirt",   "Sneaker",  "Bag",   "Ankle boot"};
}

LabelledImages read_cifar10(const fs::path& folder, Split split) {
  std::vector<fs::path> files;
  if (split == Split::test) {
    files.push_back(folder / "test_batch.bin");
  } else {
    for (int i = 1; i <= 5; ++i) files.push_back(folder / fmt::format("data_batch_{}.bin", i));
  }
  std::size_t size = 0;
  for (const fs::path& file : files) size += MappedFile(file).bytes().size();

  LabelledImages images{.channels = 3, .height = 32, .width = 32, .classes = cifar10_classes()};
  images.pixels.reserve(size);
  for (const fs::path& file : files) add_cifar10_batch(images, file);
  return images;
}

LabelledImages read_fashion_mnist(const fs::path& folder, Split split) {
  const std::string prefix = split == Split::train ? "train" : "t10k";
  const fs::path image_file = folder / (prefix + "-images-idx3-ubyte");
  const fs::path label_file = folder / (prefix + "-labels-idx1-ubyte");
  LabelledImages images{
      .channels = 1, .height = 28, .width = 28, .classes = fashion_mnist_classes()};

  const MappedFile mapped_images(image_file);
  add_pixels(images, idx_records(mapped_images.bytes(), {images.height, images.width}, image_file));
  const MappedFile mapped_labels(label_file);
  const std::string_view labels = idx_records(mapped_labels.bytes(), {}, label_file);
  for (const char label : labels) add_label(images, label, label_file, images.labels.size());
  const std::int64_t image_count = std::ssize(images.pixels) / (images.height * images.width);
  if (image_count != images.count()) {
    refuse(label_file, fmt::format("it has {} records, but {} has {}", images.count(),
                                   image_file.filename().native(), image_count));
  }
  return images;
}

}  // namespace flowrun
