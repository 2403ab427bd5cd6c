#include "store/logs.hpp"

#include <fcntl.h>

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {
namespace {

/// `text` is what follows an escape character.
std::string_view after_escape_sequence(std::string_view text) {
  const bool is_string = text.starts_with(']');  // A link or a window's title
  const char lowest_end = text.starts_with('[') ? '@' : '0';
  const auto is_end = [&](char c) {
    return is_string ? c == '\a' || c == '\x1b' : c >= lowest_end;
  };
  const auto* end =
      std::find_if(text.begin() + (text.starts_with('[') ? 1 : 0), text.end(), is_end);
  return {end == text.end() || *end == '\x1b' ? end : end + 1, text.end()};
}

}  // namespace

Redactor::Redactor(const Secrets& secrets) {
  for (const auto& [name, value] : secrets.values) {
    if (value.empty()) continue;
    secrets_.push_back(value);
    first_bytes_ += value[0];
  }
  std::ranges::sort(secrets_, std::greater(), &std::string::size);  // Secrets may contain others.
}

std::string Redactor::take(std::string_view bytes, bool is_end) {
  if (secrets_.empty()) return std::string(bytes);
  held_ += bytes;
  std::string safe;
  std::string_view rest = held_;
  const auto may_become = [&](const std::string& secret) {
    return !is_end && secret.size() > rest.size() && secret.starts_with(rest);
  };
  while (!rest.empty() && std::ranges::none_of(secrets_, may_become)) {
    const auto secret =
        std::ranges::find_if(secrets_, [&](const auto& s) { return rest.starts_with(s); });
    const std::string_view plain = rest.substr(0, rest.find_first_of(first_bytes_, 1));
    safe += secret == secrets_.end() ? plain : "***";
    rest.remove_prefix(secret == secrets_.end() ? plain.size() : secret->size());
  }
  held_.erase(0, held_.size() - rest.size());
  return safe;
}

std::string LogLimit::feed(std::string_view bytes) {
  const bool was_cut = is_cut();
  std::string kept(bytes.substr(0, was_cut ? 0 : limit_ - size_));
  size_ += bytes.size();
  end_ += bytes.substr(kept.size());
  if (end_.size() > end_size) end_.erase(0, end_.size() - end_size);
  if (is_cut() && !was_cut)
    kept += fmt::format("\n[flowrun: this log is cut at {}]\n", format_size(limit_));
  return kept;
}

std::string LogLimit::finish() const {
  if (!is_cut()) return "";
  return fmt::format("[flowrun: {} left out; the end follows]\n{}",
                     format_size(size_ - limit_ - end_.size()), end_);
}

void AttemptLog::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (!std::exchange(has_folder_, true)) fs::create_directories(path_.parent_path());
  // Not kept open, since a cluster may run more tasks than a process may have files.
  write_all(open_file(path_, O_WRONLY | O_CREAT | O_APPEND).get(), bytes, path_.native());
}

std::optional<std::string_view> line_of_rank(std::string_view line, std::size_t rank) {
  const std::string label = rank == 0 ? "" : label_of_rank(rank);
  const bool is_own = rank == 0 ? !line.starts_with("[rank ") : line.starts_with(label);
  return is_own ? std::optional(line.substr(label.size())) : std::nullopt;
}

std::string as_on_terminal(std::string_view line) {
  std::string plain;
  for (std::size_t at = 0; (at = line.find('\x1b')) != std::string_view::npos;) {
    plain += line.substr(0, at);
    line = after_escape_sequence(line.substr(at + 1));
  }
  plain += line;
  plain.erase(plain.find_last_not_of('\r') + 1);
  return plain.erase(0, plain.rfind('\r') + 1);
}

std::vector<std::string> last_lines(const fs::path& log, std::size_t count) {
  if (!fs::exists(log)) return {};
  const MappedFile file(log);
  std::string_view tail = file.bytes();
  tail.remove_prefix(tail.size() - std::min<std::size_t>(tail.size(), LogLimit::end_size));
  if (tail.ends_with('\n')) tail.remove_suffix(1);
  std::vector<std::string> lines = split(tail, '\n');
  lines.erase(lines.begin(),
              lines.end() - static_cast<std::ptrdiff_t>(std::min(count, lines.size())));
  for (std::string& line : lines) line = one_line(as_on_terminal(line), 300);
  return lines;
}

}  // namespace flowrun
