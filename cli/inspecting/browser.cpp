#include "inspecting/browser.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>

#include "console.hpp"
#include "model/parameter_text.hpp"

namespace flowrun::cli {
namespace {

Envelope marked_as(std::string_view fault) {
  return {.type = "unknown", .preview = fmt::format("({})", fault)};
}

/// Rounds as the flow did, so that 0.1 finds a `float` parameter that was given as 0.1.
Document in_single_precision(Document node) {
  if (node.is_number()) return static_cast<float>(node.get<double>());
  if (node.is_structured()) {
    for (Document& child : node) child = in_single_precision(std::move(child));
  }
  return node;
}

/// Equal, but for the fields that `wanted` leaves out.
bool has_all_of(const Document& value, const Document& wanted) {
  if (!value.is_object() || !wanted.is_object()) return value == wanted;
  for (auto field = wanted.begin(); field != wanted.end(); ++field) {
    if (!value.contains(field.key()) || !has_all_of(value[field.key()], *field)) return false;
  }
  return true;
}

class ParameterCondition {
 public:
  ParameterCondition(std::string_view text, const ArtifactStore& store) : store_(&store) {
    const std::size_t at = std::min(text.find_first_of("!<>="), text.size());
    const std::string_view rest = text.substr(at);
    name_ = trim(text.substr(0, at));
    relation_ = rest.substr(0, !rest.starts_with('=') && rest.find('=') == 1 ? 2 : 1);
    wanted_ = rest.substr(relation_.size());
    if (name_.empty() || relation_.empty() || relation_ == "!") {
      throw UsageError(fmt::format("'{}' is not a condition such as epochs=3 or 'rate<0.1'",
                                   one_line(text, 60)));
    }
  }

  bool is_met_by(const RunFilter::Parameters& parameters) {
    const auto found = parameters.find(name_);
    if (found == parameters.end()) return false;
    const auto [verdict, is_new] = verdicts_.try_emplace(found->second.digest());
    if (is_new) verdict->second = judge(found->second);
    return verdict->second;
  }

 private:
  bool judge(const Artifact& parameter) const {
    const Envelope envelope = store_->envelope(parameter);
    const Document value =
        envelope.type == "file" ? Document(envelope.file_name) : as_json(*store_, parameter);
    const Document wanted = wanted_as(envelope.type);
    if (relation_ == "=" || relation_ == "!=")
      return has_all_of(value, wanted) == (relation_ == "=");
    const bool are_ordered =
        (value.is_number() && wanted.is_number()) || (value.is_string() && wanted.is_string());
    if (!are_ordered) return false;
    if (value == wanted) return relation_.ends_with('=');
    return (value < wanted) == relation_.starts_with('<');
  }

  /// Text that is no value of this type stays text, since another flow's parameter may take it.
  Document wanted_as(const std::string& type) const try {
    const Document wanted = as_json(*store_, parse_typed(wanted_, type));
    return type.find("f32") == std::string::npos ? wanted : in_single_precision(wanted);
  } catch (const UsageError&) {
    return wanted_;
  }

  const ArtifactStore* store_;
  std::string name_;
  std::string relation_;
  std::string wanted_;
  /// Most runs share their values with others.
  std::unordered_map<Digest, bool> verdicts_;
};

/// Null for what has no place in an order.
Document sort_key(const ArtifactStore& store, const std::optional<Artifact>& artifact) {
  if (!artifact || store.envelope(*artifact).format != formats::value) return nullptr;
  Document value = load_document(store, *artifact);
  const bool is_ordered = value.is_string() || value.is_boolean() ||
                          (value.is_number() && !std::isnan(value.get<double>()));
  return is_ordered ? std::move(value) : Document();
}

}  // namespace

Envelope Browser::outline(const Artifact& artifact) const try {
  if (!artifact.inline_envelope() &&
      !outages_.is_worth_reading(artifacts().blobs(), artifact.digest()))
    return marked_as("not read");
  return artifacts().envelope(artifact);
} catch (const Error& error) {
  return outline_of_unreadable(artifact, error);
}

Envelope Browser::outline_of_unreadable(const Artifact& artifact, const Error& cause) const {
  if (!std::exchange(has_told_cause_, true)) tell(fmt::format("flowrun: {}\n", cause.what()));
  if (artifact.inline_envelope() || dynamic_cast<const LostBlob*>(&cause))
    return marked_as("damaged");
  outages_.note();
  return marked_as("not read");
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

void require_parameters(RunFilter& filter, const std::vector<std::string>& conditions,
                        const ArtifactStore& store) {
  if (conditions.empty()) return;
  std::vector<ParameterCondition> parsed;
  parsed.reserve(conditions.size());
  for (const std::string& text : conditions) parsed.emplace_back(text, store);
  filter.accepts_parameters = [parsed](const RunFilter::Parameters& parameters) mutable {
    return std::ranges::all_of(
        parsed, [&](ParameterCondition& condition) { return condition.is_met_by(parameters); });
  };
}

RunColumn RunColumn::parse(const std::string& text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2 || std::ranges::count(parts, "") > 0)
    throw UsageError(fmt::format("expected TASK/ARTIFACT or parameters/NAME, not '{}'", text));
  return {parts[0], parts[1]};
}

void sort_runs(Browser& browser, std::vector<RunRecord>& runs, const RunColumn& column,
               bool ascending) {
  std::unordered_map<RunId, Document> keys;
  for (const RunRecord& run : runs)
    keys[run.id] = sort_key(browser.artifacts(), column.in(browser, run));
  const auto key_of = [&](const RunRecord& run) -> const Document& { return keys.at(run.id); };
  const auto unordered = std::ranges::stable_partition(
      runs, [](const Document& key) { return !key.is_null(); }, key_of);
  if (!runs.empty() && unordered.begin() == runs.begin()) {
    throw UsageError(
        fmt::format("none of these runs has a number, string or bool at {}", column.name()));
  }
  std::ranges::stable_sort(
      runs.begin(), unordered.begin(),
      [&](const Document& a, const Document& b) { return ascending ? a < b : b < a; }, key_of);
}

}  // namespace flowrun::cli
