#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <random>
#include <thread>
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

/// A process that stores that content over and over, in pieces, until it is killed.
int start_writer(const BlobStore& blobs, const fs::path& staging,
                 std::string_view content) noexcept {
  if (const int child = ::fork(); child != 0) return child;
  constexpr std::size_t piece = 4096;
  while (true) {
    BlobWriter writer(blobs, staging);
    for (std::size_t at = 0; at < content.size(); at += piece)
      writer.write(content.substr(at, piece));
    writer.commit();
  }
}

TEST(BlobStore, WritersOfTheSameBytesThatAreKilledLeaveAllOrNothing) {
  const testing::TemporaryStore temporary;
  const BlobStore blobs(temporary.folder.path() / "blobs");
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  std::size_t stored = 0;
  for (std::size_t round = 0; stored < 10 && !HasFailure(); ++round) {
    const std::string content = std::to_string(round) + std::string(200'000, 'x');
    const Digest digest = Digest::of(content);
    std::vector<int> writers(16);
    for (int& writer : writers) {
      writer = start_writer(blobs, temporary.folder.path() / "scratch", content);
      ASSERT_GT(writer, 0);
    }
    std::ranges::shuffle(writers, random);
    for (const int writer : writers) {
      // They live longer in each round, so some finish on any disk.
      std::this_thread::sleep_for(std::chrono::microseconds(random() % (1 + (20 * round * round))));
      ::kill(writer, SIGKILL);
      const std::optional<std::string> seen = try_read_file(blobs.path_of(digest));
      EXPECT_TRUE(!seen || *seen == content);
    }
    for (const int writer : writers) ::waitpid(writer, nullptr, 0);
    if (blobs.contains(digest)) ++stored;
    EXPECT_EQ(temporary.blob_count(), stored);
  }
}

}  // namespace
}  // namespace flowrun
