#include <queue>

#include <flowrun/support/units.hpp>

#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t most_lanes = 64;
constexpr std::size_t most_rows_per_lane = 16;
/// About the pixels across a screen.
constexpr double finest_bars = 400;

/// One attempt, or several that are too short or too crowded to be told apart.
struct Bar {
  const RunIndex::Attempt* first;
  double finished;
  std::size_t count = 1;
  std::size_t failures = 0;
};

/// The attempts on one GPU, or on the cores of one executor.
class Lane {
 public:
  /// They must come in the order that they started. Bars below `grain` seconds are merged.
  void add(const RunIndex::Attempt& attempt, double grain) {
    while (!running_.empty() && running_.top() <= attempt.started) running_.pop();
    running_.push(attempt.finished);
    peak_ = std::max(peak_, running_.size());

    std::vector<Bar>& row = row_for(attempt.started);
    const bool joins = !row.empty() && (row.back().finished > attempt.started ||
                                        attempt.finished - row.back().first->started < grain);
    if (joins) {
      row.back().finished = std::max(row.back().finished, attempt.finished);
      ++row.back().count;
    } else {
      row.push_back({&attempt, attempt.finished});
    }
    row.back().failures += attempt.status == Status::failed ? 1 : 0;
  }

  /// Counts time that is not yet counted.
  void occupy(double from, double to) {
    busy_ += std::max(0.0, to - std::max(from, busy_until_));
    busy_until_ = std::max(busy_until_, to);
  }

  Document json(const RunIndex& index, double origin) const {
    Document rows = Document::array();
    for (const std::vector<Bar>& row : rows_) {
      Document& bars = rows.emplace_back(Document::array());
      for (const auto& [first, finished, count, failures] : row) {
        bars.push_back({{"task", index.name_of(*first->task)},
                        {"from", first->started - origin},
                        {"to", finished - origin},
                        {"count", count},
                        {"status", name_of(failures > 0 ? Status::failed : first->status)}});
      }
    }
    return {{"rows", rows}, {"busy", busy_}, {"peak", peak_}};
  }

 private:
  /// The first that is free, else a new one, else the one that is free soonest.
  std::vector<Bar>& row_for(double start) {
    const auto end_of = [](const std::vector<Bar>& row) { return row.back().finished; };
    const auto free =
        std::ranges::find_if(rows_, [&](const auto& row) { return end_of(row) <= start; });
    if (free != rows_.end()) return *free;
    if (rows_.size() < most_rows_per_lane) return rows_.emplace_back();
    return *std::ranges::min_element(rows_, {}, end_of);
  }

  std::vector<std::vector<Bar>> rows_;
  std::priority_queue<double, std::vector<double>, std::greater<>> running_;
  std::size_t peak_ = 0;
  double busy_ = 0;
  double busy_until_ = 0;
};

}  // namespace

Document topics::timeline(Request& request) {
  const RunRecord& record = request.run();
  const RunIndex& index = request.index();
  const double length = record.finished.value_or(unix_time()) - record.started;
  const double from = request.number<double>("from").value_or(0);
  const double to = request.number<double>("to").value_or(std::max(length, 1e-3));
  if (!(from < to)) throw UsageError("a timeline must end after it begins");
  const double first = record.started + from;
  const double last = record.started + to;

  // By executor, host and GPU.
  std::map<std::array<std::string_view, 3>, Lane> lanes;
  for (const RunIndex::Attempt& attempt : index.attempts()) {
    if (attempt.finished < first || attempt.started > last) continue;
    const auto add_to = [&](std::string_view host, std::string_view device) {
      Lane& lane = lanes[{attempt.seat->executor, host, device}];
      lane.add(attempt, (to - from) / finest_bars);
      lane.occupy(std::max(first, attempt.started), std::min(last, attempt.finished));
    };
    if (attempt.seat->devices.empty()) add_to("", "");
    for (const std::string& device : attempt.seat->devices) add_to(attempt.seat->host, device);
  }

  Document shown = Document::array();
  for (const auto& [place, lane] : lanes) {
    if (shown.size() == most_lanes) break;
    shown.emplace_back(lane.json(index, record.started))
        .update({{"executor", place[0]}, {"host", place[1]}, {"device", place[2]}});
  }
  return {{"from", from}, {"to", to}, {"lanes", shown}, {"lane_count", lanes.size()}};
}

}  // namespace flowrun::web
