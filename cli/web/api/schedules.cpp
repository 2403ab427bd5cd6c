#include "scheduling/listing.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {

Document topics::schedules(Request& request) {
  constexpr std::ptrdiff_t most_ticks = 20;
  const StoreFolder& store = request.browser().store();
  if (!store.exists()) return Document::array();
  Document all = cli::schedules_json(store, Schedules(store.catalog()).all());
  for (Document& schedule : all) {
    schedule["tick_count"] = schedule.at("ticks").size();
    Document& ticks = schedule.at("ticks");
    if (std::ssize(ticks) > most_ticks) ticks.erase(ticks.begin() + most_ticks, ticks.end());
  }
  return all;
}

}  // namespace flowrun::web
