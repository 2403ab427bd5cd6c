#include <gmock/gmock.h>

#include <flowrun/data/images.hpp>

#include "common/throws.hpp"

namespace flowrun {
namespace {

using ::testing::ElementsAre;

struct Images : ::testing::Test {
  TemporaryFolder folder;

  void put(const std::string& name, std::string_view bytes) const {
    write_file(folder.path() / name, bytes);
  }
  LabelledImages cifar10_test() const { return read_cifar10(folder.path(), Split::test); }
  LabelledImages fashion_test() const { return read_fashion_mnist(folder.path(), Split::test); }
};

std::string cifar10_record(char label) {
  return label + std::string(1024, 'r') + std::string(1024, 'g') + std::string(1024, 'b');
}

std::string idx_header(std::initializer_list<char> extents) {
  std::string header{0, 0, 8, static_cast<char>(extents.size())};
  for (const char extent : extents) header += {0, 0, 0, extent};
  return header;
}

TEST_F(Images, Cifar10JoinsItsBatchesInOrder) {
  for (char i = 1; i <= 5; ++i) put("data_batch_" + std::to_string(i) + ".bin", cifar10_record(i));
  const LabelledImages images = read_cifar10(folder.path(), Split::train);
  EXPECT_THAT(images.labels, ElementsAre(1, 2, 3, 4, 5));
  ASSERT_EQ(images.pixels.size(), 5 * 3072);
  for (std::size_t i = 0; i < images.pixels.size(); ++i)
    ASSERT_EQ(images.pixels[i], "rgb"[i / 1024 % 3]);
}

TEST_F(Images, Cifar10NamesTheFileAndTheRecordAtFault) {
  EXPECT_ERROR(cifar10_test(), "test_batch.bin: No such file");
  put("test_batch.bin", "");
  EXPECT_ERROR(cifar10_test(), "test_batch.bin: the file is truncated: record 0 has 0 of its 3073");
  put("test_batch.bin", cifar10_record(0) + cifar10_record(0).substr(0, 100));
  EXPECT_ERROR(cifar10_test(), "test_batch.bin: the file is truncated: record 1 has 100 of");
  put("test_batch.bin", cifar10_record(9) + cifar10_record(10));
  EXPECT_ERROR(cifar10_test(), "test_batch.bin: record 1 has the label 10");
}

TEST_F(Images, FashionMnistPairsImagesWithLabels) {
  put("t10k-images-idx3-ubyte",
      idx_header({2, 28, 28}) + std::string(784, 'a') + std::string(784, 'b'));
  put("t10k-labels-idx1-ubyte", idx_header({2}) + "\7\3");
  const LabelledImages images = fashion_test();
  EXPECT_THAT(images.labels, ElementsAre(7, 3));
  ASSERT_EQ(images.pixels.size(), 2 * 784);
  EXPECT_EQ(images.pixels[783], 'a');
  EXPECT_EQ(images.pixels[784], 'b');
}

TEST_F(Images, FashionMnistNamesTheFileAndTheRecordAtFault) {
  const auto put_images = [&](const std::string& bytes) { put("t10k-images-idx3-ubyte", bytes); };
  put_images(idx_header({2, 28, 28}).substr(0, 10));
  EXPECT_ERROR(fashion_test(), "idx3-ubyte: the file is truncated within its header");
  put_images(idx_header({2}) + "\1\2");
  EXPECT_ERROR(fashion_test(), "idx3-ubyte: not an IDX file of images");
  put_images(idx_header({2, 32, 32}));
  EXPECT_ERROR(fashion_test(), "a side of 32, not 28");
  put_images(idx_header({2, 28, 28}) + std::string(800, 'a'));
  EXPECT_ERROR(fashion_test(), "idx3-ubyte: the file is truncated: record 1 has 16 of its 784");
  put_images(idx_header({1, 28, 28}) + std::string(800, 'a'));
  EXPECT_ERROR(fashion_test(), "there is more in it than");

  put_images(idx_header({1, 28, 28}) + std::string(784, 'a'));
  put("t10k-labels-idx1-ubyte", idx_header({2}) + "\1\xFF");
  EXPECT_ERROR(fashion_test(), "idx1-ubyte: record 1 has the label 255");
  put("t10k-labels-idx1-ubyte", idx_header({2}) + "\1\2");
  EXPECT_ERROR(fashion_test(), "it has 2 records, but t10k-images-idx3-ubyte has 1");
}

}  // namespace
}  // namespace flowrun
