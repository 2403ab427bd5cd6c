#include "backends/agent/tidying.hpp"

#include <regex>
#include <unordered_set>

#include <flowrun/artifacts/blob_folder.hpp>

namespace flowrun::hosts {
namespace {

/// The host's folder may be one that the user keeps other things in.
bool is_scratch_of_ours(const std::string& name) {
  static const std::regex ours(R"(\.tmp-[0-9a-f]{16}|(r\d+-)?[0-9a-f]{32})");
  return std::regex_match(name, ours);
}

class Tidier {
 public:
  Tidier(const HostFolder& host, const Tidy& request)
      : host_(&host), request_(&request), needed_(request.needed.begin(), request.needed.end()) {}

  Tidied run() && {
    if (fs::exists(host_->root / "catalog.sqlite") || fs::exists(host_->blobs() / members_folder))
      return {.objection = "a store keeps its blobs in flowrun's folder there"};
    std::set<std::string> kept_jobs;
    for (const std::string& id : host_->job_names()) {
      if (std::ranges::count(request_->spent_jobs, id) > 0) {
        discard(host_->job(id).path());
      } else {
        spare_work_of(host_->job(*kept_jobs.insert(id).first));
      }
    }
    for (const fs::path& path : entries_of(host_->scratch())) {
      if (is_scratch_of_ours(path.filename()) && !kept_jobs.contains(path.filename()))
        discard(path);
    }
    for (const BlobFolder::Item& blob : BlobFolder::on_disk(host_->blobs())->list("")) {
      if (!blob.digest().empty() && !needed_.contains(blob.digest()))
        discard(host_->blobs() / blob.name);
    }
    if (!request_->dry_run)
      BlobClaims(host_->root).remove_older_than(fs::file_time_type::clock::now());
    // What `--at` has installed needs its programs and environments with no relay connected.
    if (!fs::exists(host_->root / "installations")) discard_software();
    return done_;
  }

 private:
  /// Another store, or a resume, may still fetch what the job has made.
  void spare_work_of(const JobFolder& job) {
    const ArtifactStore store = host_->store();
    job.visit_events([&](const Executor::Event& event) {
      try {
        for (const Digest& blob : blobs_of(store, artifacts_in(event))) needed_.insert(blob.hex());
      } catch (const LostBlob&) {  // NOLINT(bugprone-empty-catch): a checkpoint that was replaced
      }
    });
  }

  void discard_software() {
    const auto is_older_than = [](const fs::path& path, std::chrono::days age) {
      return fs::last_write_time(path) < fs::file_time_type::clock::now() - age;
    };
    const fs::path own = this_program();
    for (const fs::path& environment : entries_of(host_->environments())) {
      if (!fs::exists(environment / ".installed")) continue;
      if (is_older_than(environment, std::chrono::days(30)) &&
          !fs::equivalent(environment, own.parent_path().parent_path())) {
        discard(environment /
                ".installed");  // What a killed removal leaves is then installed anew.
        discard(environment);
        continue;
      }
      // A new one may be the agent that another coordinator is about to start.
      for (const fs::path& program : entries_of(environment / "programs")) {
        if (!needed_.contains(program.filename()) && !fs::equivalent(program, own) &&
            is_older_than(program, std::chrono::days(1)))
          discard(program);
      }
    }
  }

  void discard(const fs::path& path) {
    const std::uint64_t size = bytes_under(path);
    if (!request_->dry_run && remove_whole(path)) return;
    ++done_.files;
    done_.bytes += size;
  }

  const HostFolder* host_;
  const Tidy* request_;
  std::unordered_set<std::string> needed_;
  Tidied done_;
};

}  // namespace

Tidied tidy(const HostFolder& host, const Tidy& request) { return Tidier(host, request).run(); }

}  // namespace flowrun::hosts
