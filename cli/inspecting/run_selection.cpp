#include "inspecting/run_selection.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>

#include "model/parameter_text.hpp"

namespace flowrun::cli {
namespace {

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

class Condition {
 public:
  Condition(std::string_view text, const ArtifactStore& store) : store_(&store) {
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

  const std::string& name() const { return name_; }
  bool is_on_artifact() const { return name_.find('/') != std::string::npos; }

  bool is_met_by(const Artifact& value) {
    const auto [verdict, is_new] = verdicts_.try_emplace(value.digest());
    if (is_new) verdict->second = judge(value);
    return verdict->second;
  }

 private:
  bool judge(const Artifact& artifact) const {
    const Envelope envelope = store_->envelope(artifact);
    const Document value =
        envelope.type == "file" ? Document(envelope.file_name) : as_json(*store_, artifact);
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

}  // namespace

RunColumn RunColumn::parse(const std::string& text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2 || std::ranges::count(parts, "") > 0)
    throw UsageError(fmt::format("expected TASK/ARTIFACT or parameters/NAME, not '{}'", text));
  return {parts[0], parts[1]};
}

std::vector<RunRecord> select_runs(Browser& browser, const RunSelection& selection) {
  std::vector<Condition> on_parameters;
  std::vector<Condition> on_artifacts;
  for (const std::string& text : selection.conditions) {
    const Condition condition(text, browser.artifacts());
    (condition.is_on_artifact() ? on_artifacts : on_parameters).push_back(condition);
  }
  RunFilter filter = selection.filter;
  if (!on_parameters.empty()) {
    filter.accepts_parameters = [&](const RunFilter::Parameters& values) {
      return std::ranges::all_of(on_parameters, [&](Condition& condition) {
        return values.contains(condition.name()) &&
               condition.is_met_by(values.at(condition.name()));
      });
    };
  }
  if (on_artifacts.empty() && !selection.order && !selection.reverse) return browser.runs(filter);

  // The catalog cannot tell which runs are on the page.
  const std::int64_t limit = std::exchange(filter.limit, -1);
  const std::int64_t offset = std::exchange(filter.offset, 0);
  std::vector<RunRecord> runs = browser.runs(filter);
  for (Condition& condition : on_artifacts) {
    const RunColumn column = RunColumn::parse(condition.name());
    std::erase_if(runs, [&](const RunRecord& run) {
      const std::optional<Artifact> value = column.in(browser, run);
      return !value || !condition.is_met_by(*value);
    });
  }
  if (selection.order) {
    sort_runs(browser, runs, *selection.order, selection.reverse);
  } else if (selection.reverse) {
    std::ranges::reverse(runs);
  }
  const auto page =
      runs | std::views::drop(offset) | std::views::take(limit < 0 ? std::ssize(runs) : limit);
  return {page.begin(), page.end()};
}

}  // namespace flowrun::cli
