#pragma once

#include <map>
#include <memory>
#include <string>

#include <flowrun/artifacts/document.hpp>

#include "store/store_folder.hpp"

namespace flowrun::web {

/// What follows the "?" of a URL. A name may repeat.
using Query = std::multimap<std::string, std::string>;

struct Download {
  std::string name;
  Producer produce;
};

class RunIndexes;

/// All that the page and reports know of a store. It changes nothing there, every answer is of a
/// bounded size, and many threads may ask at once. What is not there is a `UsageError`.
class Api {
 public:
  explicit Api(StoreFolder store);

  /// The topics are in topics.hpp.
  Document answer(std::string_view topic, const Query& query);
  std::string answer_as_text(std::string_view topic, const Query& query);
  Download download(const Query& query);

 private:
  StoreFolder store_;
  std::shared_ptr<RunIndexes> indexes_;
};

}  // namespace flowrun::web
