#pragma once

#include "common/minio.hpp"
#include "remote/remote.hpp"

namespace flowrun::testing {

/// One of this folder's servers, which take long to start, so a process's tests share them.
class StandIn {
 public:
  StandIn(const std::string& script, const EnvironmentChanges& variables);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

  /// Calls one of its methods.
  Json ask(const std::string& method, const std::vector<Json>& arguments = {}) const;

 private:
  TemporaryFolder folder_;
  Pipe orders_ = make_pipe();
  Pipe answers_ = make_pipe();
  std::optional<Process> process_;
};

/// Adds the executors `kube`, `batch` and `aws`, each with a bucket in MinIO.
class Clouds : public Remote {
 public:
  Clouds() = default;
  Clouds(const Clouds&) = delete;
  Clouds& operator=(const Clouds&) = delete;
  ~Clouds() override;

  /// These skip the test if the servers are not installed, or fail it if CI is set.
  void use_kube(const std::string& more_keys = "");
  void use_batch(const std::string& more_keys = "");
  void use_aws(const std::string& more_keys = "");
  /// Any remote executor, by its name.
  void use(const std::string& executor);

  /// Sends the step `act` to the cloud in use, and has it retried at once.
  Words act_in_cloud(const Words& actions, Words options = {}) const;
  /// Kills the coordinator once `file` is there.
  void crash(const Words& arguments, const std::string& file) const;
  /// "s3://bucket/PREFIX".
  std::string bucket() const { return "s3://bucket/" + work.path().filename().native(); }
  bool bucket_holds_jobs() const;

  /// That of the executor in use.
  StandIn* cloud = nullptr;

 private:
  bool reach_servers();
  Json use_moto();
  void add_executor(const std::string& name, const std::string& keys);

  std::string executor_;
};

}  // namespace flowrun::testing
