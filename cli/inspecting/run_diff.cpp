#include "inspecting/run_diff.hpp"

#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "inspecting/run_json.hpp"
#include "model/state.hpp"

namespace flowrun::cli {
namespace {

constexpr std::size_t short_digest = 12;
constexpr std::string_view step_prefix = "step ";

/// Gathers both runs' entries for a section, in the order in which they first come.
class SectionBuilder {
 public:
  void add(std::size_t side, const std::string& name, Comparison::Side entry) {
    const auto [place, is_new] = places_.try_emplace(name, rows_.size());
    if (is_new) rows_.push_back({name});
    rows_[place->second].sides.at(side) = std::move(entry);
  }
  std::vector<Comparison> take() { return std::move(rows_); }

 private:
  std::vector<Comparison> rows_;
  std::unordered_map<std::string, std::size_t> places_;
};

Comparison::Side text_side(const std::string& text, std::size_t shown = std::string::npos) {
  return {text.substr(0, shown), text, text};
}

Comparison::Side time_side(double seconds) {
  const std::string text = format_duration(Seconds(seconds));
  return {text, seconds, text};
}

void add_code(Catalog& catalog, const RunRecord& run, std::size_t side, SectionBuilder& section) {
  for (const auto& [step, fingerprint] : catalog.fingerprints_of(run.id)) {
    const std::optional<Code> code = fingerprint ? catalog.find_code(*fingerprint) : std::nullopt;
    if (code && !code->machine.empty())
      section.add(side, std::string(step_prefix) + step, text_side(code->machine, short_digest));
  }
  for (const Code& code : catalog.codes_of(run.id)) {
    for (const auto& [name, version] : code.files)
      section.add(side, name, text_side(version, short_digest));
  }
}

class Comparer {
 public:
  explicit Comparer(Browser& browser) : browser_(&browser) {}

  void add(std::size_t side, const RunRecord& run) {
    side_ = side;
    const RunInputs inputs = browser_->catalog().inputs_of(run.id);
    add_setup(run, inputs);
    for (const auto& [name, parameter] : inputs.parameters)
      parameters_.add(side, name, artifact_side(parameter.value));
    times_.add(side, "(whole run)", time_side(run.finished.value_or(unix_time()) - run.started));

    std::vector<std::pair<std::string, double>> step_seconds;
    for (const TaskRecord& task : browser_->tasks(run)) {
      add_results(task);
      if (step_seconds.empty() || step_seconds.back().first != task.step())
        step_seconds.emplace_back(task.step(), 0);
      for (const AttemptRecord& attempt : browser_->catalog().attempts(task.origin))
        step_seconds.back().second += attempt.finished.value_or(attempt.started) - attempt.started;
    }
    for (const auto& [step, seconds] : step_seconds) times_.add(side, step, time_side(seconds));
  }

  std::vector<ComparisonSection> finish(std::vector<Comparison> code) {
    return {{"setup", setup_.take()},           {"code", std::move(code)},
            {"parameters", parameters_.take()}, {"results", results_.take()},
            {"metrics", metrics_.take()},       {"times", times_.take()}};
  }

 private:
  void add_setup(const RunRecord& run, const RunInputs& inputs) {
    setup_.add(side_, "status", text_side(std::string(name_of(run.status))));
    setup_.add(side_, "source", text_side(run.source));
    setup_.add(side_, "executable", text_side(run.code.hex(), short_digest));
    if (!run.git_commit.empty()) {
      setup_.add(side_, "git commit", text_side(run.git_commit, short_digest));
      setup_.add(side_, "git checkout", text_side(run.git_dirty ? "with changes" : "clean"));
    }
    setup_.add(side_, "seed", text_side(std::to_string(run.seed)));
    if (!inputs.overrides.empty())
      setup_.add(side_, "with", text_side(fmt::to_string(fmt::join(inputs.overrides, " "))));
    for (const auto& [name, recipe] : plan_from_text(inputs.plan).environments)
      setup_.add(side_, "environment " + name, text_side(Digest::of(recipe).hex(), short_digest));
    setup_.add(side_, "user", text_side(run.owner.user));
    setup_.add(side_, "host", text_side(run.owner.host));
  }

  void add_results(const TaskRecord& task) {
    if (task.status != Status::succeeded)
      results_.add(side_, task.name, text_side(std::string(name_of(task.status))));
    for (const auto& [name, artifact] : state::made_by(task))
      results_.add(side_, task.name + "/" + name, artifact_side(artifact));
    // Points come in the order of their steps, so each series ends on its last.
    for (const Metric& point : browser_->catalog().metrics(task.origin)) {
      metrics_.add(
          side_, task.name + "/" + point.name,
          {fmt::format("{:.7g}", point.value),
           as_json(browser_->artifacts(), Document(point.value)), fmt::to_string(point.value)});
    }
  }

  Comparison::Side artifact_side(const Artifact& artifact) const {
    return {browser_->preview(artifact),
            artifact.inline_envelope() ? as_json(browser_->artifacts(), artifact)
                                       : artifact_json(*browser_, artifact),
            artifact.digest().hex()};
  }

  Browser* browser_;
  std::size_t side_ = 0;
  SectionBuilder setup_;
  SectionBuilder parameters_;
  SectionBuilder results_;
  SectionBuilder metrics_;
  SectionBuilder times_;
};

}  // namespace

std::vector<ComparisonSection> compare_runs(Browser& browser, const RunRecord& first,
                                            const RunRecord& second) {
  Comparer comparer(browser);
  comparer.add(0, first);
  comparer.add(1, second);
  return comparer.finish(compare_code(browser, first, second));
}

std::vector<Comparison> compare_code(Browser& browser, const RunRecord& first,
                                     const RunRecord& second) {
  SectionBuilder section;
  add_code(browser.catalog(), first, 0, section);
  add_code(browser.catalog(), second, 1, section);
  std::vector<Comparison> rows = section.take();
  // The code of a step is known only once the step has begun.
  const std::array plans{browser.plan(first), browser.plan(second)};
  std::erase_if(rows, [&](const Comparison& row) {
    return (!row.sides[0] || !row.sides[1]) && row.name.starts_with(step_prefix) &&
           plans[row.sides[0] ? 1 : 0].find_step(row.name.substr(step_prefix.size())) != nullptr;
  });
  return rows;
}

std::string edited_lines(Browser& browser, const RunRecord& first, const RunRecord& second) {
  const std::map<std::string, Artifact> before = browser.catalog().kept_code(first.id);
  const TemporaryFolder copies;
  for (const auto& [name, file] : browser.catalog().kept_code(second.id)) {
    if (!before.contains(name) || before.at(name) == file) continue;
    for (const auto& [side, version] : {std::pair{"a", before.at(name)}, std::pair{"b", file}}) {
      const fs::path copy = path_inside(copies.path() / side, name);
      export_artifact(browser.artifacts(), version, copy);
    }
  }
  if (fs::is_empty(copies.path())) return "";
  const Captured patch = run_and_capture({.arguments = {"git", "diff", "--no-index", "--no-prefix",
                                                        "--no-color", "--no-ext-diff", "a", "b"},
                                          .folder = copies.path()});
  std::string text = "\n";
  for (const std::string& line : split(trim(patch.output), '\n')) {
    if (!line.starts_with("diff ") && !line.starts_with("index ")) text += one_line(line) + "\n";
  }
  return text;
}

}  // namespace flowrun::cli
