#include "core/tuning/history.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace flowrun {
namespace {

std::vector<std::size_t> sorted_indices(std::size_t count, const auto& key_of) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, key_of);
  return indices;
}

/// NSGA-II's crowding distance: the gaps to each point's neighbours of the same standing.
std::vector<double> loneliness(const std::vector<Losses>& points,
                               const std::vector<double>& standing) {
  std::vector<double> gaps(points.size());
  const std::size_t objectives = points.empty() ? 0 : points[0].size();
  for (std::size_t objective = 0; objectives > 1 && objective < objectives; ++objective) {
    const auto loss = [&](std::size_t i) {
      return std::clamp(nan_as_worst(points[i][objective]), -1e300, 1e300);
    };
    const auto order = sorted_indices(
        points.size(), [&](std::size_t i) { return std::pair(standing[i], loss(i)); });
    for (auto first = order.begin(), end = first; first != order.end(); first = end) {
      end = std::find_if(first, order.end(),
                         [&](std::size_t i) { return standing[i] != standing[*first]; });
      const double range = loss(end[-1]) - loss(*first);
      for (auto at = first + 1; range > 0 && at + 1 < end; ++at)
        gaps[*at] += (loss(at[1]) - loss(at[-1])) / range;
      gaps[*first] = gaps[end[-1]] = HUGE_VAL;
    }
  }
  return gaps;
}

}  // namespace

Point point_of(const std::vector<Suggestion>& suggestions) {
  Point point;
  for (const Suggestion& suggestion : suggestions) point[suggestion.name] = suggestion.value;
  return point;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

bool covers(const Losses& a, const Losses& b) {
  return std::ranges::equal(a, b, std::less_equal());
}

std::vector<double> standings(std::vector<Losses> points) {
  for (Losses& losses : points) std::ranges::transform(losses, losses.begin(), nan_as_worst);
  std::vector<double> standing(points.size());
  if (points.empty() || points[0].size() == 1) {
    std::ranges::transform(points, standing.begin(),
                           [](const Losses& each) { return each.front(); });
    return standing;
  }
  // In this order, only an earlier point can beat a later one.
  const auto order =
      sorted_indices(points.size(), [&](std::size_t i) -> const Losses& { return points[i]; });
  for (auto later = order.begin(); later != order.end(); ++later) {
    for (const std::size_t earlier : std::ranges::subrange(order.begin(), later)) {
      const Losses& theirs = points[earlier];
      if (standing[earlier] >= standing[*later] && covers(theirs, points[*later]) &&
          theirs != points[*later])
        standing[*later] = standing[earlier] + 1;
    }
  }
  return standing;
}

Trials best_first(Trials trials) {
  // A trial's class and, if it was pruned, its last step.
  using Group = std::pair<int, double>;
  std::map<Group, Trials> groups;
  for (const TrialState* trial : trials) {
    Group group{3, 0};
    if (trial->status == Status::succeeded) {
      group = {trial->is_feasible() ? 0 : 2, trial->verdict.violation()};
    } else if (trial->has_result()) {
      group = {1, -static_cast<double>(trial->reports.rbegin()->first)};
    }
    groups[group].push_back(trial);
  }
  trials.clear();
  for (const auto& [group, members] : groups) {
    if (group.first > 1) {
      trials.insert(trials.end(), members.begin(), members.end());
      continue;
    }
    std::vector<Losses> points;
    for (const TrialState* trial : members)
      points.push_back(group.first == 0 ? trial->verdict.losses : trial->reports.rbegin()->second);
    const std::vector<double> standing = standings(points);
    const std::vector<double> gaps = loneliness(points, standing);
    const auto key_of = [&](std::size_t i) { return std::pair(standing[i], -gaps[i]); };
    for (const std::size_t i : sorted_indices(points.size(), key_of)) trials.push_back(members[i]);
  }
  return trials;
}

void Front::consider(std::size_t number, const Verdict& verdict) {
  if (verdict.violation() > 0) return;
  const Losses& losses = verdict.losses;
  // A member can be beaten only by one before it. The nearest is the likeliest to do so.
  const auto before = std::ranges::subrange(members_.begin(), members_.lower_bound(losses));
  const bool has_few_objectives = losses.size() <= 2;  // Then no other can, if that one does not.
  for (const auto& [theirs, member] : before | std::views::reverse) {
    if (covers(theirs, losses)) return;
    if (has_few_objectives) break;
  }
  const auto [added, is_new] = members_.emplace(losses, number);
  added->second = std::min(added->second, number);
  for (auto later = std::next(added); later != members_.end();) {
    const bool is_beaten = covers(losses, later->first);
    if (!is_beaten && has_few_objectives) break;
    later = is_beaten ? members_.erase(later) : std::next(later);
  }
}

std::vector<std::size_t> Front::numbers() const {
  const auto numbers = std::views::values(members_);
  return {numbers.begin(), numbers.end()};
}

}  // namespace flowrun
