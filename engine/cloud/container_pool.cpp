#include "cloud/container_pool.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cloud/batch.hpp"
#include "cloud/bucket_connection.hpp"
#include "cloud/kubernetes.hpp"

namespace flowrun::cloud {
namespace {

std::unique_ptr<Service> make_service(const ExecutorSettings& settings) {
  const bool is_batch = settings.type == ExecutorSettings::Type::batch;
  return is_batch ? make_batch(settings.cloud) : make_kubernetes(settings.cloud);
}

Bucket required_bucket(const ExecutorSettings& settings, const StoreFolder& store) {
  if (!settings.cloud.bucket.blobs.empty()) return {settings.cloud, store};
  throw UsageError(fmt::format(
      R"(the executor {} needs bucket = "s3://BUCKET/PREFIX", or a [store] in S3)", settings.name));
}

}  // namespace

class ContainerPool::Queue final : public hosts::Host {
 public:
  explicit Queue(const ContainerPool& pool) : pool_(&pool) {}

  std::unique_ptr<hosts::Connection> connect(const std::stop_token& /*stop*/,
                                             const hosts::Notify& /*notify*/) override {
    const hosts::Program& agent = pool_->agent_;
    const hosts::Program& s3 = pool_->bucket_.program();
    return std::make_unique<BucketConnection>(
        pool_->settings_->cloud, make_service(*pool_->settings_), pool_->bucket_.open(),
        BucketConnection::Supplies{pool_->command_,
                                   {{agent.digest, agent.file}, {s3.digest, s3.file}}});
  }

 private:
  const ContainerPool* pool_;
};

ContainerPool::ContainerPool(const ExecutorSettings& settings, const StoreFolder& store)
    : settings_(&settings),
      bucket_(required_bucket(settings, store)),
      agent_(hosts::Program::shipped("flowrun-agent", store)),
      command_(container_command(settings, agent_, bucket_)),
      prices_(settings.cloud) {}

std::unique_ptr<hosts::Host> ContainerPool::host(const std::string& /*name*/) {
  return std::make_unique<Queue>(*this);
}

std::optional<Charge> ContainerPool::task_charge(const std::string& /*host*/,
                                                 const Needs& needs) const try {
  // A cluster may be anywhere, or cost nothing.
  if (settings_->type == ExecutorSettings::Type::kubernetes && settings_->cloud.vm_type.empty())
    return Charge();
  const Needs size = container_size(needs, settings_->cloud);
  return prices_.share(prices_.type_for(size), size);
} catch (const UsageError&) {  // The service may well have larger machines than the table.
  return Charge();
}

Document ContainerPool::describe(const Executor::Attempt& attempt) const {
  Submission submission = Submission::like(attempt, settings_->cloud, command_);
  submission.jobs = {attempt.job};
  return make_service(*settings_)->describe(submission);
}

}  // namespace flowrun::cloud
