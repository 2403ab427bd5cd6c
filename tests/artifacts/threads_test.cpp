#include <future>
#include <vector>

#include <gmock/gmock.h>

#include <flowrun/artifacts/blob_store.hpp>

#include "common/temporary_store.hpp"

namespace flowrun {
namespace {

TEST(BlobStore, ThreadsWriteAndReadTheSameBlobsAtOnce) {
  constexpr std::size_t contents = 16;
  const testing::TemporaryStore temporary;
  const BlobStore blobs(temporary.folder.path() / "blobs");
  const auto write_and_read_back = [&] {
    for (std::size_t size = 1; size <= contents; ++size) {
      const std::string content(size * 10000, 'x');
      BlobWriter writer(blobs, temporary.folder.path() / "scratch");
      writer.write(content);
      EXPECT_EQ(read_file(blobs.fetch(writer.commit())), content);
    }
  };
  std::vector<std::future<void>> threads(8);
  for (std::future<void>& thread : threads)
    thread = std::async(std::launch::async, write_and_read_back);
  for (std::future<void>& thread : threads) thread.get();
  EXPECT_EQ(temporary.blob_count(), contents);
}

}  // namespace
}  // namespace flowrun
