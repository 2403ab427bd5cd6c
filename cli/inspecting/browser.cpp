#include "inspecting/browser.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "console.hpp"

namespace flowrun::cli {
namespace {

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& things) {
  std::vector<std::string> names(things.size());
  std::ranges::transform(things, names.begin(), &Named::name);
  return names;
}

}  // namespace

Address Address::parse(std::string_view text) {
  std::vector<std::string> parts = split(text.substr(0, text.find_last_not_of('/') + 1), '/');
  if (parts.size() > 4 || std::ranges::count(parts, "") > 0) {
    throw UsageError(
        fmt::format("'{}' is not an address, which is FLOW/RUN/TASK/ARTIFACT or its start", text));
  }
  parts.resize(4);
  return {parts[0], parts[1], parts[2], parts[3]};
}

Browser::Browser(StoreFolder store)
    : store_(std::move(store)), artifacts_(BlobStore(store_.blobs()), store_.scratch()) {}

Catalog& Browser::catalog() {
  if (!catalog_) catalog_.emplace(store_.catalog());
  return *catalog_;
}

std::vector<RunRecord> Browser::runs(const std::string& flow, std::int64_t limit) {
  return store_.exists() ? catalog().runs(flow, limit) : std::vector<RunRecord>();
}

RunRecord Browser::run(const Address& address) {
  if (runs("", 1).empty())
    throw UsageError(fmt::format("there are no runs in {} yet", store_.root().native()));
  const auto latest = first_of(runs(address.flow, 1));
  if (!latest)
    throw UsageError(fmt::format("there are no runs of '{}'{}", address.flow,
                                 suggest(address.flow, catalog().flows())));
  if (address.run.empty() || address.run == "latest") return *latest;
  const auto found =
      catalog().find_run(address.flow, parse_number<std::int64_t>(address.run).value_or(0));
  if (!found) {
    throw UsageError(
        fmt::format("there is no run {}/{}; a run is `latest` or a number, and the latest is {}",
                    address.flow, address.run, latest->name()));
  }
  return *found;
}

RunRecord Browser::run_only(std::string_view address) {
  const Address parsed = Address::parse(address);
  if (!parsed.task.empty())
    throw UsageError(fmt::format("give a run, such as {}/{}, not a task", parsed.flow, parsed.run));
  return run(parsed);
}

std::vector<TaskRecord> Browser::tasks(const RunRecord& run, const std::string& prefix) {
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

TaskRecord Browser::task(const RunRecord& run, const std::string& name) {
  if (auto found = catalog().find_task(run, name)) return *std::move(found);
  const std::vector<std::string> names = names_of(tasks(run, name));
  if (names.empty()) throw UsageError(fmt::format("step '{}' has no task in {}", name, run.name()));
  throw UsageError(fmt::format("name one task of {}: {}", run.name(), list_briefly(names, 10)));
}

Artifact Browser::artifact(const Address& address) {
  const RunRecord found = run(address);
  std::vector<NamedArtifact> artifacts;
  if (address.task == "parameters" && !plan(found).find_step(address.task)) {
    for (const auto& [name, value] : catalog().inputs_of(found.id).parameter_values())
      artifacts.push_back({name, value});
  } else {
    TaskRecord owner = task(found, address.task);
    artifacts = std::move(owner.artifacts);
    if (owner.checkpoint) artifacts.push_back({"checkpoint", *owner.checkpoint});
    if (artifacts.empty() && owner.status != Status::succeeded) {
      throw Error(fmt::format("{}/{} has no artifacts: its status is {}", found.name(), owner.name,
                              name_of(owner.status)));
    }
  }
  const auto named = std::ranges::find(artifacts, address.artifact, &NamedArtifact::name);
  if (named != artifacts.end()) return named->artifact;
  const std::string problem = address.artifact.empty()
                                  ? "needs an artifact's name"
                                  : fmt::format("has no artifact '{}'", address.artifact);
  throw UsageError(fmt::format("{}/{} {}{}", found.name(), address.task, problem,
                               suggest(address.artifact, names_of(artifacts))));
}

std::optional<AttemptRecord> Browser::last_attempt(const TaskRecord& task) {
  if (task.attempts == 0) return std::nullopt;
  return catalog().attempts(task.origin).back();
}

std::string Browser::describe_items(const TaskRecord& task) const {
  std::vector<std::string> previews(task.items.size());
  std::ranges::transform(task.items, previews.begin(),
                         [&](const Artifact& item) { return one_line(preview(item), 40); });
  return fmt::to_string(fmt::join(previews, " / "));
}

}  // namespace flowrun::cli
