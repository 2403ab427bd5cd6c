#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "inspecting/browser.hpp"
#include "store/catalog.hpp"
#include "web/api/api.hpp"
#include "web/api/run_index.hpp"

namespace flowrun::web {

std::string base64(std::string_view bytes);
std::string data_url(std::string_view media_type, std::string_view bytes);
/// Leaves only what has no meaning anywhere in a URL or a header.
std::string percent_encoded(std::string_view text);
/// 128 bits that cannot be guessed, in hex.
std::string random_secret();

/// One question, with a connection to the store of its own.
class Request {
 public:
  Request(const StoreFolder& folder, RunIndexes& indexes, const Query& query)
      : browser_(folder), indexes_(&indexes), query_(&query) {}

  /// The query's value of that name, or "" if there is none.
  std::string text(const std::string& name) const;
  std::vector<std::string> texts(const std::string& name) const;
  template <class Number>
  std::optional<Number> number(const std::string& name) const {
    const std::string given = text(name);
    const auto parsed = parse_number<Number>(given);
    if (!parsed && !given.empty()) throw UsageError("'" + given + "' is no valid " + name);
    return parsed;
  }
  /// The part of `all` that `offset` and `limit` select.
  template <class T>
  std::span<const T> page_of(const std::vector<T>& all, std::size_t usual_limit) const {
    const std::size_t offset = std::min(number<std::size_t>("offset").value_or(0), all.size());
    const std::size_t limit = number<std::size_t>("limit").value_or(usual_limit);
    return std::span(all).subspan(offset, std::min({limit, largest_page, all.size() - offset}));
  }

  cli::Browser& browser() { return browser_; }
  Catalog& catalog() { return browser_.catalog(); }
  ArtifactStore& store() { return browser_.artifacts(); }

  // What the query's address names.
  Address address() const { return Address::parse(text("address")); }
  const RunRecord& run();
  const RunIndex& index();
  const Bill& bill();
  /// As in `ProgressFile`. It is empty unless the run is live.
  const Document& progress();
  TaskRecord task() { return browser_.task(run(), address().task); }
  /// With `input` in the query, the address is a task's, and this gives that input. `parts` is a
  /// list of JSON pointers, each of which leads on to an artifact inside.
  Artifact artifact();

  /// The whole record of a task in the index.
  TaskRecord record_of(const RunIndex::Entry& entry);
  /// An artifact's type, size and preview. For one that is lost, the preview says so.
  Document summary(const Artifact& artifact);
  /// The `summary` with the artifact's `name` and `address`. `task` may be "parameters".
  Document link(const RunRecord& owner, const std::string& task, const std::string& name,
                const Artifact& artifact);
  Document link(const std::string& task, const std::string& name, const Artifact& artifact) {
    return link(run(), task, name, artifact);
  }

 private:
  static constexpr std::size_t largest_page = 500;

  cli::Browser browser_;
  RunIndexes* indexes_;
  const Query* query_;
  std::optional<RunRecord> run_;
  std::shared_ptr<const RunIndex> index_;
  std::optional<Bill> bill_;
  Document progress_;
};

}  // namespace flowrun::web
