#include <flowrun/support/error.hpp>

#include "common/throws.hpp"
#include "toy_data.hpp"

namespace flowrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

using GivenData = ToyData;

TEST_F(GivenData, AFolderOrItsParentIsUsedInPlace) {
  put("parent/other/notes.txt", "");
  put("parent/unpacked/images.bin", images);
  const fs::path folder = put("parent/unpacked/labels.bin", labels).parent_path();
  EXPECT_EQ(find(folder), folder);
  EXPECT_EQ(find(folder.parent_path()), folder);
  EXPECT_FALSE(fs::exists(cached.parent_path()));
}

TEST_F(GivenData, EveryPackagingIsUnpackedIntoTheCache) {
  const std::string inner = archive_of({{"./usr/share/images.bin.gz", gzipped(images)},
                                        {"./usr/share/labels.bin.gz", gzipped(labels)}},
                                       "ustar", ARCHIVE_FILTER_XZ);
  put("zipped/labels.bin.gz", gzipped(labels));
  for (const fs::path& given : {
           put("any-name", archive_of(entries)),
           put("downloads/toy.tar.gz", archive_of(entries)).parent_path(),
           put("toy.zip", archive_of(entries, "zip", ARCHIVE_FILTER_NONE)),
           put("toy.deb", archive_of({{"debian-binary", "2.0\n"}, {"data.tar.xz", inner}}, "arbsd",
                                     ARCHIVE_FILTER_NONE)),
           put("zipped/images.bin.gz", gzipped(images)).parent_path(),
       }) {
    SCOPED_TRACE(given);
    EXPECT_EQ(find(given), cached);
    expect_toy_in(cached);
    EXPECT_THAT(cache_contents(), ElementsAre("toy/images.bin", "toy/labels.bin"));
    fs::remove_all(cached);
  }
}

TEST_F(GivenData, WhatIsWrongIsRefusedEvenWithAFullCache) {
  const std::string archive = archive_of(entries);
  find(put("toy.tar.gz", archive));

  EXPECT_THROW(find(work.path() / "absent"), UsageError);
  EXPECT_ERROR(find(work.path() / "absent"), "absent: there is no such file or folder");
  EXPECT_ERROR(find(put("unrelated/a.txt", "").parent_path()), "none of images.bin, labels.bin");
  EXPECT_ERROR(find(put("other.tgz", archive_of({{"a.txt", "a"}}))), "none of images.bin");
  EXPECT_ERROR(find(put("page.html", "<html>")), "cannot unpack page.html");
  EXPECT_ERROR(find(put("cut.tgz", archive.substr(0, archive.size() / 2))),
               "cannot unpack cut.tgz");

  const fs::path folder = put("folder/images.bin", images).parent_path();
  EXPECT_ERROR(find(folder), "labels.bin is missing");
  put("folder/labels.bin", "012");
  EXPECT_ERROR(find(folder), "labels.bin has 3 bytes, but the official file has 10");
  put("folder/labels.bin", "9876543210");
  EXPECT_ERROR(find(folder), "labels.bin has the SHA-256 checksum");
  expect_toy_in(cached);
}

TEST_F(GivenData, AnArchiveCannotWriteOutsideTheCache) {
  const fs::path outside = put("outside/labels.bin", "mine").parent_path();
  find(put("toy.tar.gz", archive_of({{"labels.bin", outside / "labels.bin", AE_IFLNK},
                                     {"link", outside, AE_IFLNK},
                                     {"link/labels.bin", labels},
                                     {"../../../../outside/images.bin", images},
                                     {outside / "images.bin", images},
                                     {outside / "extra.txt", "extra"}})));
  expect_toy_in(cached);
  EXPECT_EQ(read_file(outside / "labels.bin"), "mine");
  EXPECT_EQ(std::distance(fs::directory_iterator(outside), {}), 1);
  EXPECT_FALSE(fs::is_symlink(cached / "labels.bin"));
}

TEST_F(GivenData, AnArchiveCannotFillTheDisk) {
  const std::string huge(2 * toy.size_limit(), '\0');
  EXPECT_ERROR(find(put("toy.tgz", archive_of({{"images.bin", huge}}))),
               "images.bin in toy.tgz is larger than");
  EXPECT_THAT(cache_contents(), IsEmpty());
}

TEST_F(GivenData, DamagedCifar10SpritesAreNamed) {
  toy = data::cifar10();
  for (const std::string& name : toy.convertible_files) put("package/" + name, "[1, 2]");
  EXPECT_ERROR(find(work.path() / "package"), "train_lables.json is not a list of 50000 labels");
  std::string list = "[0";
  for (int i = 1; i < 50'000; ++i) list += ",0";
  put("package/train_lables.json", list + "]");
  EXPECT_ERROR(find(work.path() / "package"), "data_batch_1.png");
}

}  // namespace
}  // namespace flowrun::testing
