// flowrun-s3 ADDRESS ENDPOINT REGION: serves the requests of the blob store that started it.

#include <fcntl.h>

#include <csignal>

#include <aws/core/Aws.h>
#include <fmt/format.h>

#include <flowrun/artifacts/bucket_client.hpp>
#include <flowrun/artifacts/values.hpp>

#include "bucket.hpp"

namespace flowrun::s3 {
namespace {

/// False if there is no such object.
bool carry_out(const BucketRequest& request, Bucket& bucket) {
  bucket.set_patience(std::chrono::milliseconds(request.patience_milliseconds));
  switch (request.verb) {
    case BucketRequest::Verb::find:
      return bucket.contains(request.name);
    case BucketRequest::Verb::download:
      return bucket.download(request.name, request.file);
    case BucketRequest::Verb::upload:
      bucket.upload(request.name, request.file);
      return true;
    case BucketRequest::Verb::clear:
      bucket.clear(request.name);
      return true;
    case BucketRequest::Verb::list:
      write_all(open_file(request.file, O_WRONLY | O_TRUNC).get(),
                encode(bucket.list(request.name)), request.file);
      return true;
    case BucketRequest::Verb::remove:
      bucket.remove(decode<std::vector<std::string>>(read_file(request.file)));
      return true;
  }
  throw Error("flowrun-s3 is older than the program that started it");
}

void serve(const BlobPlace& place) {
  using enum BucketReply::Outcome;
  std::optional<Bucket> bucket;
  while (const auto packet = receive_packet(bucket_socket)) {
    BucketReply reply;
    try {
      if (!bucket) bucket.emplace(place);
      reply.outcome = carry_out(decode<BucketRequest>(*packet), *bucket) ? done : absent;
    } catch (const std::exception& error) {
      reply = {dynamic_cast<const Unreachable*>(&error) ? unreachable : failed,
               fmt::format("cannot use {}: {}", place.address, error.what())};
    }
    send_packet(bucket_socket, encode(reply));
  }
}

}  // namespace
}  // namespace flowrun::s3

int main(int argc, char** argv) try {
  if (argc != 4 || ::fcntl(flowrun::bucket_socket, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("flowrun-s3 is started by flowrun; see docs/storage.md\n", stderr);
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  const Aws::SDKOptions options;
  Aws::InitAPI(options);
  flowrun::s3::serve({.address = argv[1], .endpoint = argv[2], .region = argv[3]});
  Aws::ShutdownAPI(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "flowrun-s3: %s\n", error.what());
  return 1;
}
