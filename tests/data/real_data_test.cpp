#include <algorithm>
#include <array>

#include <gmock/gmock.h>

#include <flowrun/data/images.hpp>
#include <flowrun/data/sources.hpp>
#include <flowrun/support/process.hpp>

#include "common/throws.hpp"
#include "scoped_environment.hpp"

namespace flowrun {
namespace {

using ::testing::ElementsAre;

/// These tests use the user's own cache, so that they download only once.
struct RealData : ::testing::Test {
  testing::ScopedEnvironment environment{{{"FLOWRUN_DATA_SOURCES", "packages"}}};
};

/// The mean of one channel over the first thousand images, from 0 to 1.
double mean_of(const LabelledImages& images, std::size_t channel) {
  constexpr std::size_t count = 1000;
  const auto area = static_cast<std::size_t>(images.height * images.width);
  const std::size_t image_size = area * static_cast<std::size_t>(images.channels);
  double sum = 0;
  for (std::size_t image = 0; image < count; ++image) {
    for (std::size_t i = 0; i < area; ++i)
      sum += images.pixels[image * image_size + channel * area + i];
  }
  return sum / static_cast<double>(255 * count * area);
}

void expect_balanced(const LabelledImages& images, std::int64_t each) {
  ASSERT_EQ(images.count(), 10 * each);
  EXPECT_EQ(std::ssize(images.pixels),
            images.count() * images.channels * images.height * images.width);
  for (int label = 0; label < 10; ++label)
    EXPECT_EQ(std::ranges::count(images.labels, label), each);
}

TEST_F(RealData, Cifar10) {
  const fs::path folder = find_cifar10("");
  const LabelledImages train = read_cifar10(folder, Split::train);
  expect_balanced(train, 5000);
  expect_balanced(read_cifar10(folder, Split::test), 1000);
  EXPECT_EQ(train.classes.at(train.labels.front()), "frog");
  EXPECT_NEAR(mean_of(train, 0), 0.4914, 0.01);
  EXPECT_NEAR(mean_of(train, 2), 0.4465, 0.01);
  EXPECT_EQ(find_cifar10(folder.parent_path()), folder);
}

TEST_F(RealData, ADamagedCopyIsRefusedByFileAndRecord) {
  const fs::path real = find_cifar10("");
  const TemporaryFolder copy;
  for (const fs::path& file : fs::directory_iterator(real))
    fs::create_symlink(file, copy.path() / file.filename());
  std::string batch = read_file(real / "data_batch_2.bin");
  const auto replace_batch = [&](std::string_view bytes) {
    PendingFile file(copy.path());
    file.write(bytes);
    file.publish(copy.path() / "data_batch_2.bin");
  };

  replace_batch(batch.substr(0, 3 * 3073 + 10));
  EXPECT_ERROR(find_cifar10(copy.path()), "data_batch_2.bin: the file is truncated: record 3");
  batch[std::size_t{7} * 3073] = 10;
  replace_batch(batch);
  EXPECT_ERROR(find_cifar10(copy.path()), "data_batch_2.bin: record 7 has the label 10");
}

TEST_F(RealData, FashionMnist) {
  if (!find_program("apt-get")) GTEST_SKIP() << "Fashion-MNIST's package needs apt-get";
  const fs::path folder = find_fashion_mnist("");
  const LabelledImages train = read_fashion_mnist(folder, Split::train);
  expect_balanced(train, 6000);
  expect_balanced(read_fashion_mnist(folder, Split::test), 1000);
  EXPECT_THAT((std::array{train.channels, train.height, train.width}), ElementsAre(1, 28, 28));
  EXPECT_EQ(train.classes.at(train.labels.front()), "Ankle boot");
  EXPECT_NEAR(mean_of(train, 0), 0.286, 0.01);
}

}  // namespace
}  // namespace flowrun
