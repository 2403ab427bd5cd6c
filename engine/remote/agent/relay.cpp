#include "remote/agent/relay.hpp"

#include <poll.h>
#include <unistd.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/references.hpp>
#include <flowrun/support/text.hpp>

#include "executors/machine.hpp"
#include "gpus/leases.hpp"
#include "remote/agent/slurm.hpp"
#include "remote/depot.hpp"
#include "remote/pieces.hpp"
#include "run/attempt_log.hpp"

namespace flowrun::hosts {
namespace {

class Relay {
 public:
  explicit Relay(const Site& site)
      : site_(site), store_(site.store()), incoming_(store_.blobs(), site.scratch()) {}

  Response respond(const Request& request) try {
    return std::visit([this](const auto& each) { return Response{this->answer(each)}; }, request);
  } catch (const std::exception& error) {
    return {.error = error.what()};
  }

  /// A coordinator that has fallen silent must not keep a rented machine alive.
  bool await_request() const {
    constexpr int two_minutes = 120'000;
    pollfd input{STDIN_FILENO, POLLIN, 0};
    return ::poll(&input, 1, is_rented_ ? two_minutes : -1) != 0;
  }

 private:
  HostFacts answer(const Greet& greeting) {
    const bool is_slurm = greeting.type == ExecutorSettings::Type::slurm;
    backend_ = is_slurm ? make_slurm_backend(greeting) : make_process_backend(greeting);
    is_rented_ = greeting.type == ExecutorSettings::Type::ec2;
    HostFacts facts{machine_capacity({}), is_slurm ? std::vector<Gpu>() : discover_gpus()};
    has_gpus_ = !facts.gpus.empty();
    for (const fs::directory_entry& entry : fs::directory_iterator(site_.environments())) {
      if (fs::exists(entry.path() / ".installed"))
        facts.environments.push_back(entry.path().filename());
    }
    return facts;
  }

  Nothing answer(const Equip& request) const {
    site_.install(request.program, request.libraries);
    try {
      Depot(request.bucket, site_.program(request.program, request.libraries), site_.scratch(),
            std::chrono::seconds(30))
          .examine();
    } catch (const Error& error) {
      throw Error(
          fmt::format("it could not deliver results with its instance_profile: {}", error.what()));
    }
    Names words{this_program(),
                "deliver",
                site_.program(request.program, request.libraries),
                request.bucket.address,
                request.bucket.endpoint,
                request.bucket.region};
    for (std::string& word : words) word = shell_quoted(word);
    write_file(site_.farewell(), fmt::format("exec {}\n", fmt::join(words, " ")));
    return {};
  }

  Names answer(const ListJobs& /*request*/) const { return site_.job_names(); }

  Nothing answer(const Examine& /*request*/) {
    backend_->examine();
    return {};
  }

  Names answer(FindMissing request) const {
    std::erase_if(request.digests, [&](const std::string& digest) {
      return store_.blobs().contains(Digest::from_bytes(digest));
    });
    return request.digests;
  }

  Nothing answer(const PutBlobs& request) {
    incoming_.write(request.pieces);
    return {};
  }

  Names answer(const ListBlobs& request) const {
    Names digests;
    for (const Digest& digest : blobs_of(store_, request.artifacts))
      digests.emplace_back(digest.bytes());
    return digests;
  }

  std::vector<Piece> answer(const GetBlobs& request) const {
    return read_pieces(request.digests, request.offset,
                       [&](const Digest& digest) { return store_.blobs().path_of(digest); });
  }

  Nothing answer(const Submit& request) {
    // The relay of a connection that broke may still be at it.
    const Descriptor turn = lock_file(site_.root / "submit.lock");
    using Kind = std::pair<std::string, Needs>;
    std::map<Kind, std::pair<const JobSpec*, std::vector<JobFolder>>> groups;
    for (const JobSpec& job : request.jobs) {
      const JobFolder folder = site_.job(job.attempt.job);
      if (fs::exists(folder.handle())) continue;
      site_.install(job);  // Here and not in the job, since a cluster's nodes may have no network.
      folder.create(job);
      auto& [like, folders] = groups[{job.attempt.spec.step, job.attempt.needs}];
      like = &job;
      folders.push_back(folder);
    }
    for (const auto& [kind, group] : groups) {
      EnvironmentChanges secrets;
      for (const std::string& name : group.first->attempt.spec.facts.secrets)
        secrets[name] = request.secrets.at(name);
      backend_->submit(*group.first, group.second, secrets);
    }
    return {};
  }

  News answer(const Poll& request) {
    News news;
    const std::size_t share =
        std::max<std::size_t>(message_size / (request.offsets.size() + 1), 1 << 14);
    for (const auto& [id, offset] : request.offsets) {
      const JobFolder folder = site_.job(id);
      // The status first: what a job wrote before it ended is then sure to be read.
      JobNews& of_job = news.jobs[id] = {.status = status_of(folder), .offset = offset};
      of_job.events = folder.read_events(of_job.offset, share);
    }
    for (const Claim& claim : has_gpus_ ? read_claims(lease_folder()) : std::vector<Claim>())
      news.claimed_gpus += static_cast<double>(claim.count) * claim.share / Claim::whole;
    return news;
  }

  JobStatus status_of(const JobFolder& folder) {
    const std::optional<std::string> handle = try_read_file(folder.handle());
    if (!handle) return {JobStatus::Phase::dead, "is no longer known to its host"};
    JobStatus status = backend_->status(folder, *handle);
    if (status.phase == JobStatus::Phase::unclear && folder.must_stop())
      status.phase = JobStatus::Phase::dead;
    if (status.phase != JobStatus::Phase::dead) return status;
    if (const Names lines = last_lines(folder.log(), 3); !lines.empty())
      status.reason += fmt::format(" ({})", fmt::join(lines, "; "));
    return status;
  }

  Nothing answer(const Tell& request) const {
    site_.job(request.job).leave_reply(request.reply);
    return {};
  }

  Nothing answer(const StopJobs& request) {
    Names handles;
    for (const std::string& id : request.jobs) {
      site_.job(id).order_stop();
      if (const auto handle = try_read_file(site_.job(id).handle())) handles.push_back(*handle);
    }
    if (!handles.empty()) backend_->cancel(handles);
    return {};
  }

  Nothing answer(const ForgetJobs& request) const {
    for (std::error_code ignored; const std::string& id : request.jobs) {
      fs::remove_all(site_.job(id).path(), ignored);
      fs::remove_all(site_.scratch() / id, ignored);
    }
    return {};
  }

  Site site_;
  ArtifactStore store_;
  PieceWriter incoming_;
  std::unique_ptr<Backend> backend_;
  bool has_gpus_ = false;
  bool is_rented_ = false;
};

}  // namespace

void relay(const Site& site) {
  Relay relay(site);
  write_all(STDOUT_FILENO, fmt::format("\n{}\n", ready_line), "the connection");
  std::string received;
  std::array<char, 1 << 16> buffer{};
  while (relay.await_request()) {
    const std::size_t count = read_some(STDIN_FILENO, buffer, "the connection");
    if (count == 0) return;
    std::string_view unread = received.append(buffer.data(), count);
    if (const std::optional<Request> request = unpack<Request>(unread)) {
      received.clear();  // The next comes only after the answer.
      write_all(STDOUT_FILENO, pack(relay.respond(*request)), "the connection");
    }
  }
}

}  // namespace flowrun::hosts
