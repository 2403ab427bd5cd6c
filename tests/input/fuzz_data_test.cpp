// Parsers of data sets.

#include "archive.hpp"
#include "input/fuzz.hpp"
#include "source_list.hpp"
#include "store/archives/tar.hpp"

namespace flowrun::testing {
namespace {

struct FuzzData : ::testing::Test {
  fs::path put(const std::string& name, std::string_view bytes) const {
    return write_quickly(work.path() / name, bytes);
  }

  static void expect_consistent(const LabelledImages& images) {
    EXPECT_EQ(std::ssize(images.pixels),
              images.count() * images.channels * images.height * images.width);
    for (const auto label : images.labels) EXPECT_LT(label, 10);
  }

  TemporaryFolder work;
};

TEST_F(FuzzData, Cifar10) {
  fuzz(300, {std::string(3073, '\1')}, [&](const std::string& bytes) {
    put("test_batch.bin", bytes);
    expect_consistent(read_cifar10(work.path(), Split::test));
  });
}

TEST_F(FuzzData, Idx) {
  const std::string header("\0\0\x08\3\0\0\0\1\0\0\0\x1C\0\0\0\x1C", 16);
  const std::string labels("\0\0\x08\1\0\0\0\1\7", 9);
  const auto read = [&](const std::string& given_header, const std::string& given_labels) {
    put("t10k-images-idx3-ubyte", given_header + std::string(784, 'p'));
    put("t10k-labels-idx1-ubyte", given_labels);
    expect_consistent(read_fashion_mnist(work.path(), Split::test));
  };
  fuzz(300, {header}, [&](const std::string& bytes) { read(bytes, labels); });
  fuzz(300, {labels}, [&](const std::string& bytes) { read(header, bytes); });
}

TEST_F(FuzzData, ArchivesGiveOnlyTheFilesAskedFor) {
  std::string seed;
  TarWriter tar([&](std::string_view chunk) { seed += chunk; });
  for (const char* name : {"../labels.bin", "set/other.bin"}) tar.add_bytes(name, "0123456789");
  tar.finish();
  fuzz(300, {seed}, [&](const std::string& bytes) {
    const TemporaryFolder into(work.path());
    data::extract(put("archive", bytes), {"labels.bin"}, into.path(), 1000);
    fs::remove(into.path() / "labels.bin");
    EXPECT_TRUE(fs::is_empty(into.path()));
    EXPECT_FALSE(fs::exists(work.path() / "labels.bin"));
  });
}

TEST_F(FuzzData, ListsOfSources) {
  const data::DataSet set = data::fashion_mnist();
  fuzz(500, {"official, packages", "https://me:secret@mirror.invalid/a.tgz?key=1,file:///data"},
       [&](const std::string& list) {
         for (const data::Source& source : data::parse_sources(set, list))
           EXPECT_EQ(source.name.find('?'), std::string::npos);
       });
}

}  // namespace
}  // namespace flowrun::testing
