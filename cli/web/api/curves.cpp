#include <cmath>
#include <ranges>

#include "core/tuning/history.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t most_curves_per_step = 12;

/// Keeps both ends, and the lowest and highest point of each stretch, so that no spike is lost. NaN
/// counts as the highest.
std::set<std::size_t> points_to_keep(std::span<const Metric> points, std::size_t most) {
  std::set<std::size_t> kept{0, points.size() - 1};
  const std::size_t stretch = points.size() <= most ? 1 : 2 * points.size() / most + 1;
  for (std::size_t first = 0; first < points.size(); first += stretch) {
    const auto [low, high] =
        std::ranges::minmax(std::views::iota(first, std::min(first + stretch, points.size())), {},
                            [&](std::size_t i) { return nan_as_worst(points[i].value); });
    kept.insert({low, high});
  }
  return kept;
}

}  // namespace

void add_curves(Request& request, const TaskRecord& task, std::size_t most_points,
                Document& curves) {
  const std::vector<Metric> all = request.catalog().metrics(task.origin);
  for (auto first = all.begin(); first != all.end();) {
    const std::span points(
        first, std::ranges::upper_bound(first, all.end(), first->name, {}, &Metric::name));
    Document curve{{"run", request.run().name()},
                   {"task", task.name},
                   {"step", task.step()},
                   {"status", name_of(task.status)},
                   {"items", items_of(request, task)},
                   {"metric", first->name},
                   {"points", points.size()}};
    for (const std::size_t i : points_to_keep(points, most_points)) {
      curve["x"].push_back(points[i].step);
      curve["y"].push_back(points[i].value);  // JSON has null for what is not finite.
    }
    curves.push_back(std::move(curve));
    first += std::ssize(points);
  }
}

Document topics::curves(Request& request) {
  Document found = Document::array();
  Document cuts = Document::array();
  if (!request.address().task.empty()) {
    add_curves(request, request.task(), 2000, found);
  } else {
    const RunIndex& index = request.index();
    for (const NodeId step : index.steps_in(Plan::root)) {
      const std::size_t before = found.size();
      for (const auto& entry : index.first_tasks(most_curves_per_step, step))
        add_curves(request, request.record_of(entry), 600, found);
      if (found.size() > before) cuts.push_back(step_cut(index, most_curves_per_step, step));
    }
  }
  return {{"curves", found}, {"cuts", cuts}};
}

}  // namespace flowrun::web
