#include "store/logs.hpp"

#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t window_size = std::size_t{64} << 10;
/// A longer line may be cut by the edge of a window.
constexpr std::size_t longest_whole_line = std::size_t{8} << 10;

/// The start of the line that holds the byte at `offset`, or failing that of its character.
std::size_t line_start(std::string_view log, std::size_t offset) {
  if (offset >= log.size()) return log.size();
  const std::size_t floor = offset - std::min(offset, longest_whole_line);
  const std::size_t newline = log.substr(floor, offset - floor).rfind('\n');
  if (newline != std::string_view::npos) return floor + newline + 1;
  if (floor == 0) return 0;
  while (offset > floor && (log[offset] & 0xC0) == 0x80) --offset;
  return offset;
}

/// The log that a request names. It is mapped, so that only what is looked at is read.
class Log {
 public:
  explicit Log(Request& request) : rank_(request.number<std::size_t>("rank")) {
    const TaskRecord task = request.task();
    const int attempt = request.number<int>("attempt").value_or(task.attempts);
    if (const auto path = log_in_store(request, task, attempt)) file_.emplace(*path);
  }

  std::string_view bytes() const { return file_ ? file_->bytes() : ""; }

  /// The line that starts at `offset`, with its newline. A very long one comes in pieces.
  std::string_view line_at(std::size_t offset) const {
    const std::string_view piece = bytes().substr(offset, window_size / 2);
    const std::size_t newline = piece.find('\n');
    return newline == std::string_view::npos ? piece : piece.substr(0, newline + 1);
  }

  /// Empty if another rank printed the line.
  std::string shown(std::string_view line) const {
    if (rank_) line = line_of_rank(line, *rank_).value_or("");
    if (!line.ends_with('\n')) return as_on_terminal(line);
    return as_on_terminal(line.substr(0, line.size() - 1)) + '\n';
  }

  std::string shown_between(std::size_t begin, std::size_t end) const {
    std::string text;
    for (std::string_view rest = bytes().substr(begin, end - begin); !rest.empty();) {
      const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      text += shown(line);
      rest.remove_prefix(line.size());
    }
    return text;
  }

 private:
  std::optional<std::size_t> rank_;
  std::optional<MappedFile> file_;
};

}  // namespace

std::optional<fs::path> log_in_store(Request& request, const TaskRecord& task, int attempt) {
  const StoreFolder& store = request.browser().store();
  std::error_code missing;
  fs::path real = fs::canonical(store.log(task.origin, attempt), missing);
  if (missing || !real.native().starts_with((store.root() / "").native()) ||
      !fs::is_regular_file(real))
    return std::nullopt;
  return real;
}

Document topics::log(Request& request) {
  const Log log(request);
  const std::string_view all = log.bytes();
  const auto offset = [&](const std::string& name) {
    const auto given = request.number<std::size_t>(name);
    return given ? std::optional(std::min(*given, all.size())) : std::nullopt;
  };
  const auto hit = offset("hit");
  const auto from = hit ? *hit - std::min(*hit, window_size / 4) : offset("from");
  const std::size_t until = offset("until").value_or(all.size());
  const std::size_t begin = line_start(all, from.value_or(until - std::min(until, window_size)));
  const std::size_t end = from ? line_start(all, begin + window_size) : until;
  const std::size_t middle = std::min(hit.value_or(begin), end);
  return {{"size", all.size()},
          {"begin", begin},
          {"end", end},
          {"before_hit", log.shown_between(begin, middle)},
          {"text", log.shown_between(middle, end)}};
}

Document topics::search(Request& request) {
  const Log log(request);
  const std::string wanted = lowercase(request.text("find"));
  const auto after = request.number<std::size_t>("after");
  for (std::size_t at = after.value_or(0); at < log.bytes().size();) {
    const std::string_view line = log.line_at(at);
    if (at != after && lowercase(log.shown(line)).find(wanted) != std::string::npos)
      return {{"hit", at}};
    // The pieces of a line overlap, so that no match is lost between them.
    const bool is_cut = !line.ends_with('\n') && at + line.size() < log.bytes().size();
    at += line.size() - (is_cut ? std::min(wanted.size(), line.size() / 2) : 0);
  }
  return {{"hit", nullptr}};
}

}  // namespace flowrun::web
