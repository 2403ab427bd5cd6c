#include <algorithm>

#include <fmt/format.h>

#include <flowrun/client.hpp>

#include "store/finder.hpp"

namespace flowrun {
namespace {

StoreFolder existing(StoreFolder store) {
  if (!store.exists())
    throw UsageError(fmt::format("there is no store at {}", store.root().native()));
  return store;
}

Client::Run for_client(const RunRecord& run) {
  return {run.name(),  std::string(name_of(run.status)), run.tags, run.owner.user, run.started,
          run.finished};
}

}  // namespace

struct Client::State {
  explicit State(StoreFolder store)
      : finder(existing(std::move(store))),
        artifacts(BlobStore(finder.store().blobs()), copies.path()) {}

  Finder finder;
  /// Holds the copies of the files whose paths are asked for.
  TemporaryFolder copies;
  ArtifactStore artifacts;
};

Client::Client() : state_(std::make_unique<State>(StoreFolder::locate())) {}
Client::Client(const fs::path& store) : state_(std::make_unique<State>(StoreFolder(store))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

std::vector<Client::Run> Client::runs(const Query& query) {
  RunFilter filter{.flow = query.flow,
                   .tags = query.tags,
                   .user = query.user,
                   .limit = query.limit.value_or(-1)};
  if (!query.status.empty()) filter.statuses = {parse_run_status(query.status)};
  const std::vector<RunRecord> records = state_->finder.runs(filter);
  std::vector<Run> found(records.size());
  std::ranges::transform(records, found.begin(), for_client);
  return found;
}

Client::Run Client::run(std::string_view address) {
  return for_client(state_->finder.run_only(address));
}

std::vector<std::string> Client::tasks(std::string_view address) {
  const Address parsed = Address::parse(address);
  if (!parsed.artifact.empty())
    throw UsageError(fmt::format("{} is an artifact, which has no tasks", address));
  const RunRecord found = state_->finder.run(parsed);
  std::vector<std::string> addresses;
  for (const TaskRecord& task : state_->finder.tasks(found, parsed.task))
    addresses.push_back(found.name() + "/" + task.name);
  return addresses;
}

Artifact Client::find(std::string_view address, const std::string& type) {
  return state_->finder.artifact(Address::parse(address), type);
}

ArtifactStore& Client::artifacts() { return state_->artifacts; }

}  // namespace flowrun
