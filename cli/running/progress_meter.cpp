#include "running/progress_meter.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/units.hpp>

namespace flowrun::cli {

void ProgressMeter::update(const Progress& progress, Time now) {
  const bool continues = last_ && progress.done >= last_->progress.done &&
                         progress.total == last_->progress.total &&
                         progress.unit == last_->progress.unit;
  last_ = {progress, now};
  if (!continues) first_ = last_;
}

std::string ProgressMeter::describe(bool with_bar) const {
  if (!last_) return "";
  const auto& [done, total, unit] = last_->progress;
  const bool in_bytes = unit == "bytes";
  const auto amount = [&](std::uint64_t count) {
    return in_bytes ? format_size(count) : std::to_string(count);
  };

  std::string text;
  if (total > 0) {
    const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
    if (with_bar)
      text = fmt::format("[{:-<16}] ", std::string(static_cast<std::size_t>(share * 16), '#'));
    text += fmt::format("{}% {}/{}", static_cast<int>(share * 100), amount(done), amount(total));
  } else {
    text = amount(done);
  }
  if (!in_bytes) text += " " + unit;

  const Seconds elapsed = last_->time - first_->time;
  if (done == first_->progress.done || elapsed.count() <= 0) return text;
  const double rate = static_cast<double>(done - first_->progress.done) / elapsed.count();
  text += fmt::format(
      ", {}/s", rate < 10 ? fmt::format("{:.2g}", rate) : amount(static_cast<std::uint64_t>(rate)));
  if (total > done)
    text += ", " + format_duration(Seconds(static_cast<double>(total - done) / rate)) + " left";
  return text;
}

}  // namespace flowrun::cli
