// flowrun-web serve PORT ADDRESS, or flowrun-web report RUN FILE. `flowrun ui` and `flowrun report`
// start it, having checked the arguments.

#include <fcntl.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "console.hpp"
#include "web/api/request.hpp"
#include "web/html.hpp"
#include "web/server.hpp"

namespace flowrun::web {
namespace {

void serve_store(const std::string& port, const std::string& address) {
  const StoreFolder store = StoreFolder::locate();
  std::string place;
  for (const std::string& part : split(address, '/'))
    place += (place.empty() ? "#/" : "/") + percent_encoded(part);
  Api api(store);
  serve(api, parse_number<int>(port), [&](const std::string& link) {
    tell(fmt::format("Serving {} until Ctrl-C. Open:\n", store.root().native()));
    cli::print(link + place + "\n");
  });
}

void write_report(const std::string& run, const fs::path& target) {
  Api api(StoreFolder::locate());
  const std::string html = report_html(report_data(api, run));
  if (target == "-") {
    cli::print(html);
    return;
  }
  if (fs::exists(target) && (!fs::is_regular_file(target) || fs::is_symlink(target))) {
    write_all(open_file(target, O_WRONLY | O_TRUNC).get(), html, target.native());
  } else {
    write_file(fs::absolute(target), html);
  }
  tell(fmt::format("Wrote {} to {} ({})\n", run, target.native(), format_size(html.size())));
}

}  // namespace
}  // namespace flowrun::web

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 3) throw flowrun::UsageError("use `flowrun ui` or `flowrun report`");
  if (words[0] == "serve") {
    flowrun::web::serve_store(words[1], words[2]);
  } else {
    flowrun::web::write_report(words[1], words[2]);
  }
  return 0;
} catch (const std::exception& error) {
  flowrun::tell(std::string("flowrun: ") + error.what() + "\n");
  return dynamic_cast<const flowrun::UsageError*>(&error) ? 2 : 1;
}
