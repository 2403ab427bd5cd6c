#include "built_in/score_reader.hpp"

#include <ranges>

#include <fmt/format.h>

#include <flowrun/support/text.hpp>

#include "built_in/printed_numbers.hpp"
#include "flow/worker.hpp"

namespace flowrun::cli {
namespace {

constexpr std::size_t longest_line = 1 << 20;
constexpr std::size_t tail_lines = 20;
constexpr std::size_t most_other_numbers = 30;
constexpr std::string_view report_marker = "flowrun-report ";

[[noreturn]] void fail(std::string cause) {
  throw StepFailed({Failure::Kind::exception, std::move(cause)});
}

std::vector<std::string> names_in(const std::deque<std::string>& lines) {
  std::vector<std::string> names;
  for (const std::string& line : lines) {
    for (const NamedNumber& number : numbers_printed_in(line)) {
      if (std::ranges::count(names, number.name) == 0) names.push_back(number.name);
    }
  }
  return names;
}

}  // namespace

ScoreReader::ScoreReader(Trial& trial) : trial_(&trial) {
  for (const std::string& name : trial.objectives()) wanted_[name];
  for (const std::string& name : trial.constrained()) wanted_[name];
  wanted_.erase("");
}

void ScoreReader::feed(std::string_view bytes) {
  for (const char byte : bytes) {
    if (byte == '\n' || line_.ends_with('\r')) end_line(byte != '\n');
    if (byte != '\n' && (line_.size() < longest_line || byte == '\r')) line_ += byte;
  }
}

void ScoreReader::end_line(bool is_redrawn) {
  const std::string line(trim(without_colours(std::exchange(line_, ""))));
  if (line.empty()) return;
  if (line.starts_with(report_marker)) {
    take_report(line);
    return;
  }
  if (!line.starts_with("flowrun-metric ") && !line.starts_with("flowrun-progress "))
    last_line_ = line;
  if (!wanted_.empty()) take_numbers(line, is_redrawn);
}

void ScoreReader::take_report(const std::string& line) {
  std::vector<std::string> words = split(line, ' ');
  std::erase(words, "");
  const auto step = parse_number<std::int64_t>(words[1]);
  std::vector<double> scores;
  for (const std::string& word : words | std::views::drop(2)) {
    if (const auto score = parse_number<double>(word)) scores.push_back(*score);
  }
  const std::size_t objectives = trial_->objectives().size();
  if (!step || words.size() != objectives + 2 || scores.size() != objectives) {
    fail(fmt::format("printed '{}', which is not {}STEP {}", one_line(line, 60), report_marker,
                     objectives == 1 ? "SCORE" : "and " + counted(objectives, "score")));
  }
  last_line_ = words.back();
  has_own_reports_ = true;
  trial_->report(scores, step);
  if (trial_->should_prune()) throw Pruned();
}

void ScoreReader::take_numbers(const std::string& line, bool is_redrawn) {
  tail_.push_back(line);
  if (tail_.size() > tail_lines) tail_.pop_front();
  bool has_score = false;
  for (auto& [name, last] : wanted_) {
    const std::optional<double> number = number_printed_as(name, line);
    if (number) last = number;
    has_score |= number && name == trial_->objectives()[0];
  }
  if (has_score) scored_line_ = line;
  // A progress bar is redrawn by the clock, so its lines are no steps to compare trials at.
  if (!has_score || is_redrawn || has_own_reports_) return;
  std::vector<double> scores;
  for (const std::string& name : trial_->objectives()) {
    if (const auto score = wanted_[name]) scores.push_back(*score);
  }
  if (scores.size() < trial_->objectives().size()) return;
  if (is_to_be_pruned_) throw Pruned();
  trial_->report(scores);
  is_to_be_pruned_ = trial_->should_prune();
  // The first such line may be the script's closing summary, and then its work is done.
  if (std::exchange(has_reported_, true) && is_to_be_pruned_) throw Pruned();
}

double ScoreReader::finish() {
  end_line(true);
  for (const auto& [name, number] : wanted_) {
    if (!number)
      fail(
          fmt::format("{} '{}: NUMBER'{}", unprinted_number, name, suggest(name, names_in(tail_))));
  }
  const auto others = numbers_printed_in(scored_line_);
  for (const auto& [name, number] : others | std::views::take(most_other_numbers))
    trial_->keep(as_artifact_name(name), number);
  for (const auto& [name, number] : wanted_) trial_->keep(as_artifact_name(name), *number);

  if (goes_by_names()) return *wanted_.at(trial_->objectives()[0]);
  if (const auto score = parse_number<double>(last_line_)) return *score;
  fail(last_line_.empty()
           ? "printed no score"
           : fmt::format("printed '{}' last, which is not a score", one_line(last_line_, 60)));
}

}  // namespace flowrun::cli
