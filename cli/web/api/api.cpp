#include "web/api/api.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <flowrun/artifacts/inspect.hpp>

#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

struct Topic {
  std::string_view name;
  Document (*answer)(Request&);
};

constexpr auto topic_table = std::to_array<Topic>({
    {"artifact", topics::artifact},
    {"branches", topics::branches},
    {"code", topics::code},
    {"curves", topics::curves},
    {"items", topics::items},
    {"lineage", topics::lineage},
    {"log", topics::log},
    {"run", topics::run},
    {"runs", topics::runs},
    {"schedules", topics::schedules},
    {"search", topics::search},
    {"study", topics::study},
    {"task", topics::task},
    {"tasks", topics::tasks},
    {"timeline", topics::timeline},
});

/// JavaScript would round them.
void spell_out_long_integers(Document& node) {
  if (node.is_number_integer() && std::abs(node.get<double>()) >= 0x1p53) node = node.dump();
  if (node.is_structured()) std::ranges::for_each(node, spell_out_long_integers);
}

}  // namespace

Api::Api(StoreFolder store) : store_(std::move(store)), indexes_(std::make_shared<RunIndexes>()) {}

Document Api::answer(std::string_view topic, const Query& query) {
  const auto* found = std::ranges::find(topic_table, topic, &Topic::name);
  if (found == topic_table.end()) throw UsageError("there is no topic " + std::string(topic));
  Request request(store_, *indexes_, query);
  Document json = found->answer(request);
  spell_out_long_integers(json);
  return json;
}

std::string Api::answer_as_text(std::string_view topic, const Query& query) {
  return json_text(answer(topic, query));
}

Download Api::download(const Query& query) {
  Request request(store_, *indexes_, query);
  return download_of(request);
}

}  // namespace flowrun::web
