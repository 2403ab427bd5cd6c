#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/text.hpp>

#include "backends/agent/roles.hpp"
#include "backends/agent/tidying.hpp"
#include "backends/backend.hpp"
#include "backends/hosts/connection.hpp"
#include "backends/hosts/job_bucket.hpp"
#include "execution/gpus.hpp"
#include "execution/resources.hpp"
#include "store/logs.hpp"

namespace flowrun::hosts {
namespace {

class Relay {
 public:
  explicit Relay(const HostFolder& host)
      : host_(host), store_(host.store()), incoming_(store_.blobs(), host.scratch()) {
    BlobClaims(host.root).enable();
    wait_for_lock(presence_, LOCK_SH, host.relays_lock());
  }

  Response respond(const Request& request) try {
    return std::visit([this](const auto& each) { return Response{this->answer(each)}; }, request);
  } catch (const std::exception& error) {
    return {.error = error.what()};
  }

  bool await_request() const {
    const auto limit = runner_ ? runner_->silence_limit() : std::nullopt;
    pollfd input{STDIN_FILENO, POLLIN, 0};
    return ::poll(&input, 1, limit ? static_cast<int>(limit->count()) : -1) != 0;
  }

 private:
  HostFacts answer(const Greet& greeting) {
    runner_ = make_backend(greeting.backend)->make_runner(greeting.runner_options);
    const bool runs_tasks_itself = runner_->scheduler().empty();
    HostFacts facts{machine_capacity({}), runs_tasks_itself ? discover_gpus() : std::vector<Gpu>(),
                    Names()};
    has_gpus_ = !facts.gpus.empty();
    for (const fs::directory_entry& entry : fs::directory_iterator(host_.environments())) {
      if (fs::exists(entry.path() / ".installed"))
        facts.environments->push_back(entry.path().filename());
    }
    return facts;
  }

  Nothing answer(const SetUpDelivery& request) const {
    host_.install(request.program);
    try {
      JobBucket(request.bucket, host_.file_of(request.program), host_.scratch(),
                std::chrono::seconds(30))
          .examine();
    } catch (const Error& error) {
      throw Error(
          fmt::format("it could not deliver results with its instance_profile: {}", error.what()));
    }
    Names words{this_program(),
                "deliver",
                host_.file_of(request.program),
                request.bucket.address,
                request.bucket.endpoint,
                request.bucket.region};
    for (std::string& word : words) word = shell_quoted(word);
    write_file(host_.shutdown_script(), fmt::format("exec {}\n", fmt::join(words, " ")));
    return {};
  }

  Names answer(const ListJobs& /*request*/) const { return host_.job_names(); }

  Nothing answer(const Examine& /*request*/) {
    runner_->examine();
    return {};
  }

  Names answer(FindMissing request) const {
    std::erase_if(request.digests, [&](const std::string& digest) {
      return store_.blobs().adopt(Digest::from_bytes(digest));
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
    // The relay of a connection that broke may still be submitting.
    const Descriptor turn = lock_file(host_.root / "submit.lock");
    using Kind = std::pair<std::string, std::string>;
    std::map<Kind, std::pair<const JobSpec*, std::vector<JobFolder>>> groups;
    for (const JobSpec& job : request.jobs) {
      const JobFolder folder = host_.job(job.attempt.job);
      if (const std::optional<std::string> handle = try_read_file(folder.handle())) {
        runner_->adopt(folder, *handle, request.secrets);
        continue;
      }
      auto& [like, folders] = groups[{job.attempt.spec.step, job.kind}];
      // Here and not in the job, since a cluster's nodes may have no network.
      if (!like) host_.install(job.attempt.program);
      folder.create(job);
      like = &job;
      folders.push_back(folder);
    }
    for (const auto& [kind, group] : groups) {
      EnvironmentChanges secrets;
      for (const std::string& name : group.first->attempt.spec.facts.secrets)
        secrets[name] = request.secrets.at(name);
      runner_->submit(*group.first, group.second, secrets);
    }
    return {};
  }

  News answer(const Poll& request) {
    runner_->tend();
    News news;
    const std::size_t share =
        std::max<std::size_t>(message_size / (request.offsets.size() + 1), 1 << 14);
    for (const auto& [id, offset] : request.offsets) {
      const JobFolder folder = host_.job(id);
      // The status first: what a job wrote before it ended is then sure to be read.
      JobNews& of_job = news.jobs[id] = {.status = status_of(folder), .offset = offset};
      of_job.events = folder.read_events(of_job.offset, share);
      free_replaced_checkpoints(id, offset);
      for (const Executor::Event& event : of_job.events) {
        if (const Checkpoint* each = checkpoint_in(event))
          checkpoints_[id].emplace_back(of_job.offset, *each);
      }
    }
    for (const Claim& claim : has_gpus_ ? read_claims(lease_folder()) : std::vector<Claim>())
      news.claimed_gpus += static_cast<double>(claim.count) * claim.share / Claim::whole;
    return news;
  }

  /// The coordinator has fetched all that it wants of the job's events before `offset`.
  void free_replaced_checkpoints(const std::string& job, std::uint64_t offset) try {
    auto& sent = checkpoints_[job];
    std::erase_if(sent, [&](const auto& each) { return each.first > offset; });  // They come again.
    while (sent.size() > 1) {
      const Checkpoint old = std::move(sent.front().second);
      sent.pop_front();
      free_replaced(store_, old.owner, old.state, sent.front().second.artifacts());
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `gc` frees what is left
  }

  JobStatus status_of(const JobFolder& folder) {
    const std::optional<std::string> handle = try_read_file(folder.handle());
    if (!handle) return {JobStatus::Phase::dead, "is no longer known to its host"};
    JobStatus status = runner_->status(folder, *handle);
    if (status.phase == JobStatus::Phase::unclear && folder.must_stop())
      status.phase = JobStatus::Phase::dead;
    if (status.phase != JobStatus::Phase::dead) return status;
    if (const Names lines = last_lines(folder.log(), 3); !lines.empty())
      status.reason += fmt::format(" ({})", fmt::join(lines, "; "));
    return status;
  }

  Nothing answer(const Tell& request) const {
    host_.job(request.job).leave_reply(request.reply);
    return {};
  }

  Nothing answer(const StopJobs& request) {
    const std::vector<JobFolder> jobs = folders_of(request.jobs);
    std::ranges::for_each(jobs, &JobFolder::order_stop);
    runner_->cancel(jobs);
    return {};
  }

  Nothing answer(const ForgetJobs& request) {
    runner_->forget(folders_of(request.jobs));
    for (std::error_code ignored; const std::string& id : request.jobs) {
      fs::remove_all(host_.job(id).path(), ignored);
      fs::remove_all(host_.scratch() / id, ignored);
    }
    return {};
  }

  Names answer(FindEmpty request) const {
    std::erase_if(request.paths, [&](const std::string& path) { return host_.has_unpacked(path); });
    return request.paths;
  }

  Nothing answer(const Unpack& request) const {
    host_.unpack(request);
    return {};
  }

  Tidied answer(const Tidy& request) {
    // Whoever asks this asks nothing more, so it does not matter that a refusal unlocks the file.
    if (::flock(presence_.get(), LOCK_EX | LOCK_NB) != 0)
      return {.objection = "another flowrun command is connected to it"};
    runner_->tend();
    Names spent;
    for (const std::string& id : host_.job_names()) {
      const JobFolder job = host_.job(id);
      const bool is_spent = std::ranges::count(request.spent_jobs, id) > 0;
      const JobStatus::Phase phase = status_of(job).phase;
      const bool is_gone =
          phase == JobStatus::Phase::dead || (is_spent && phase == JobStatus::Phase::unclear);
      if (!is_gone && !job.has_ended())
        return {.objection = fmt::format("its job {} may be running", id)};
      if (is_spent) spent.push_back(id);
    }
    if (!request.dry_run) runner_->forget(folders_of(spent));
    return tidy(host_, request);
  }

  std::vector<JobFolder> folders_of(const Names& jobs) const {
    std::vector<JobFolder> folders;
    folders.reserve(jobs.size());
    for (const std::string& id : jobs) folders.push_back(host_.job(id));
    return folders;
  }

  HostFolder host_;
  ArtifactStore store_;
  PieceWriter incoming_;
  /// Every relay holds a shared lock on this file, and one that tidies the host an exclusive one.
  Descriptor presence_ = open_file(host_.relays_lock(), O_RDWR | O_CREAT);
  /// By job: the checkpoints that were reported and not freed, each with the offset past its
  /// report.
  std::map<std::string, std::deque<std::pair<std::uint64_t, Checkpoint>>> checkpoints_;
  std::unique_ptr<JobRunner> runner_;
  bool has_gpus_ = false;
};

}  // namespace

void relay(const HostFolder& host) {
  Relay relay(host);
  write_all(STDOUT_FILENO, fmt::format("\n{}\n", ready_line), "the connection");
  std::string received;
  std::array<char, 1 << 16> buffer{};
  while (relay.await_request()) {
    const std::size_t count = read_some(STDIN_FILENO, buffer, "the connection");
    if (count == 0) return;
    std::string_view unread = received.append(buffer.data(), count);
    if (const std::optional<Request> request = unpack<Request>(unread)) {
      received.clear();  // The next request comes only after the answer.
      write_all(STDOUT_FILENO, pack(relay.respond(*request)), "the connection");
    }
  }
}

}  // namespace flowrun::hosts
