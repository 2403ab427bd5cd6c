#include "store/finder.hpp"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "model/state.hpp"
#include "model/temporaries.hpp"

namespace flowrun {
namespace {

bool is_run_alias(std::string_view word) {
  return word == Address::latest || word == Address::latest_successful ||
         word.starts_with(Address::tag_mark);
}

}  // namespace

bool Address::names_run(std::string_view word) {
  return is_run_alias(word) || parse_number<std::int64_t>(word);
}

Address Address::parse(std::string_view text) {
  std::vector<std::string> parts = split(text.substr(0, text.find_last_not_of('/') + 1), '/');
  const bool has_gap = std::ranges::count(parts, "") > 0;
  // `latest/3` is a run of a flow that is called "latest".
  if (!parts.empty() && is_run_alias(parts[0]) && (parts.size() == 1 || !names_run(parts[1])))
    parts.insert(parts.begin(), "");
  // A path names a file of a run's code, or one inside a folder artifact.
  for (; parts.size() > 4; parts.erase(parts.begin() + 4)) parts[3] += "/" + parts[4];
  if (has_gap) {
    throw UsageError(
        fmt::format("'{}' is not an address, which is FLOW/RUN/TASK/ARTIFACT or its start", text));
  }
  parts.resize(4);
  return {parts[0], parts[1], parts[2], parts[3]};
}

Finder::Finder(StoreFolder store)
    : store_(std::move(store)), artifacts_(BlobStore(store_.blobs()), store_.scratch()) {}

Catalog& Finder::catalog() {
  if (!catalog_) catalog_.emplace(store_.catalog());
  return *catalog_;
}

std::vector<RunRecord> Finder::runs(const RunFilter& filter) {
  return store_.exists() ? catalog().runs(filter) : std::vector<RunRecord>();
}

RunRecord Finder::run(const Address& address) {
  const auto latest = first_of(runs(address.flow, 1));
  if (!latest && runs("", 1).empty())
    throw UsageError(fmt::format("there are no runs in {} yet", store_.root().native()));
  if (!latest)
    throw UsageError(fmt::format("there are no runs of '{}'{}", address.flow,
                                 suggest(address.flow, catalog().flows())));
  if (address.run.empty() || address.run == Address::latest) return *latest;

  const std::string of_flow = address.flow.empty() ? "" : " of " + address.flow;
  if (address.run == Address::latest_successful) {
    if (auto found =
            first_of(runs({.flow = address.flow, .statuses = {Status::succeeded}, .limit = 1})))
      return *std::move(found);
    throw UsageError(fmt::format("no run{} has succeeded; the status of the latest, {}, is {}",
                                 of_flow, latest->name(), name_of(latest->status)));
  }
  if (address.run.starts_with(Address::tag_mark)) {
    const std::string tag = address.run.substr(1);
    if (auto found = first_of(runs({.flow = address.flow, .tags = {tag}, .limit = 1})))
      return *std::move(found);
    throw UsageError(fmt::format("no run{} has the tag '{}'{}", of_flow, tag,
                                 suggest(tag, catalog().tags(address.flow))));
  }
  if (auto found =
          catalog().find_run(address.flow, parse_number<std::int64_t>(address.run).value_or(0)))
    return *std::move(found);
  throw UsageError(fmt::format(
      "there is no run {}/{}; a run is a number, {}, {} or @TAG, and the latest is {}",
      address.flow, address.run, Address::latest, Address::latest_successful, latest->name()));
}

RunRecord Finder::run_only(std::string_view address) {
  const Address parsed = Address::parse(address);
  RunRecord found = run(parsed);
  if (!parsed.task.empty())
    throw UsageError(fmt::format("give a run, such as {}, not a task", found.name()));
  return found;
}

std::vector<TaskRecord> Finder::tasks(const RunRecord& run, const std::string& prefix) {
  std::vector<TaskRecord> all = catalog().tasks(run);
  const std::vector<std::string> steps = plan(run).step_names();
  std::map<std::pair<std::ptrdiff_t, std::vector<std::size_t>>, TaskRecord*> ordered;
  for (TaskRecord& task : all) {
    if (!prefix.empty() && task.name != prefix && !task.name.starts_with(prefix + ".")) continue;
    ordered[{std::ranges::find(steps, task.step()) - steps.begin(), task.indices()}] = &task;
  }
  if (ordered.empty() && !prefix.empty() && std::ranges::count(steps, prefix) == 0) {
    throw UsageError(
        fmt::format("{} has no task '{}'{}", run.name(), prefix, suggest(prefix, names_of(all))));
  }
  std::vector<TaskRecord> selected;
  selected.reserve(ordered.size());
  for (const auto& [order, task] : ordered) selected.push_back(std::move(*task));
  return selected;
}

TaskRecord Finder::task(const RunRecord& run, const std::string& name) {
  if (auto found = catalog().find_task(run, name)) return *std::move(found);
  std::vector<std::string> names = names_of(tasks(run, name));
  if (names.empty()) throw UsageError(fmt::format("step '{}' has no task in {}", name, run.name()));
  constexpr std::size_t most_listed = 10;
  const std::string more =
      names.size() > most_listed ? fmt::format(" and {} more", names.size() - most_listed) : "";
  names.resize(std::min(names.size(), most_listed));
  throw UsageError(
      fmt::format("name one task of {}: {}{}", run.name(), fmt::join(names, ", "), more));
}

std::optional<std::vector<NamedArtifact>> Finder::artifacts_of(const RunRecord& run,
                                                               const std::string& task) {
  std::vector<NamedArtifact> artifacts;
  if (auto owner = catalog().find_task(run, task)) {
    artifacts = std::move(owner->artifacts);
    if (owner->checkpoint) artifacts.push_back({"checkpoint", *owner->checkpoint});
    return artifacts;
  }
  if (task == Address::code_task) {
    for (const auto& [name, file] : catalog().kept_code(run.id)) artifacts.push_back({name, file});
    if (!artifacts.empty()) return artifacts;
  }
  if (task != "parameters") return std::nullopt;
  for (const auto& [name, parameter] : catalog().inputs_of(run.id).parameters)
    artifacts.push_back({name, parameter.value});
  return artifacts;
}

std::vector<NamedArtifact> Finder::inherited_by(const RunRecord& run, const std::string& task) {
  const auto heir = catalog().find_task(run, task);
  if (!heir || !state::is_passed_in(plan(run))) return {};
  return state::inherited_by(artifacts_, *heir);
}

std::optional<Artifact> Finder::find_artifact(const RunRecord& run, const std::string& task,
                                              const std::string& name) {
  auto artifacts = artifacts_of(run, task).value_or(std::vector<NamedArtifact>());
  if (std::ranges::count(artifacts, name, &NamedArtifact::name) == 0) {
    if (name == "self-shared") {
      const auto heir = catalog().find_task(run, task);
      return heir ? state::shared_layer_of(artifacts_, *heir) : std::nullopt;
    }
    std::ranges::move(inherited_by(run, task), std::back_inserter(artifacts));
  }
  const auto named = std::ranges::find(artifacts, name, &NamedArtifact::name);
  if (named != artifacts.end()) return named->artifact;

  const std::size_t slash = name.find('/');
  const auto folder = std::ranges::find(artifacts, name.substr(0, slash), &NamedArtifact::name);
  if (folder == artifacts.end()) return std::nullopt;
  const std::string where = fmt::format("{}/{}/{}", run.name(), task, folder->name);
  if (artifacts_.envelope(folder->artifact).type != Codec<Directory>::type())
    throw UsageError(where + " is no folder, so nothing can follow its address");
  const Document entries = load_document(artifacts_, folder->artifact);
  const std::string path = name.substr(slash + 1);
  if (auto file = artifact_in(entries.value(path, Document()))) return file;
  std::vector<std::string> files;
  for (const auto& entry : entries.items()) {
    if (artifact_in(entry.value())) files.push_back(entry.key());
  }
  throw UsageError(fmt::format("{} has no file '{}'{}", where, path, suggest(path, files)));
}

void Finder::refuse_if_dropped(const RunRecord& run, const Address& address) {
  const std::optional<TaskRecord> task = catalog().find_task(run, address.task);
  if (!task || task->status != Status::succeeded) return;
  const Plan wiring = plan(run);
  const Temporaries temporaries(wiring);
  for (const Temporaries::Result& result : temporaries.made_by(wiring.step_ids.at(task->step()))) {
    const auto& [name, artifact] = task->artifacts.at(result.output);
    if (name != address.artifact.substr(0, address.artifact.find('/')) ||
        TemporaryBlobs(artifacts_, artifact, result.is_unfolded).is_whole(artifacts_.blobs()))
      continue;
    throw UsageError(fmt::format(
        "{}/{}/{} was temporary, and has been dropped. To make it again and keep it: {}",
        run.name(), task->name, name,
        command_to_type(
            fmt::format("resume {} --with {}.temporary=false", run.name(), task->step()))));
  }
}

Artifact Finder::artifact(const Address& address) {
  if (address.task.empty())
    throw UsageError("give a whole address, FLOW/RUN/TASK/ARTIFACT; `show` lists what a run has");
  const RunRecord found = run(address);
  refuse_if_dropped(found, address);
  if (auto named = find_artifact(found, address.task, address.artifact)) return *std::move(named);

  auto artifacts = artifacts_of(found, address.task).value_or(std::vector<NamedArtifact>());
  if (artifacts.empty() && address.task != "parameters") {
    if (const Status status = task(found, address.task).status; status != Status::succeeded) {
      throw Error(fmt::format("{}/{} has no artifacts: its status is {}", found.name(),
                              address.task, name_of(status)));
    }
  }
  std::ranges::move(inherited_by(found, address.task), std::back_inserter(artifacts));
  std::erase_if(artifacts, [](const auto& each) { return each.name.starts_with("self-"); });
  const std::string problem = address.artifact.empty()
                                  ? "needs an artifact's name"
                                  : fmt::format("has no artifact '{}'", address.artifact);
  throw UsageError(fmt::format("{}/{} {}{}", found.name(), address.task, problem,
                               suggest(address.artifact, names_of(artifacts))));
}

Artifact Finder::artifact(const Address& address, const std::string& type) {
  Artifact found = artifact(address);
  if (const std::string stored = artifacts_.envelope(found).type;
      stored != type && type != any_type) {
    throw UsageError(fmt::format("{}/{}/{} is of type {}, not {}", run(address).name(),
                                 address.task, address.artifact, stored, type));
  }
  return found;
}

}  // namespace flowrun
