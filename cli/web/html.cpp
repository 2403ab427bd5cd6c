#include "web/html.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/units.hpp>

#include "console.hpp"
#include "web/api/request.hpp"

namespace flowrun::web {
namespace {

constexpr std::string_view html_pattern = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; connect-src {connect}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>flowrun</title>
<link rel="icon" href="{icon}">
<style nonce="{nonce}">{styles}</style>
<script nonce="{nonce}" type="importmap">{modules}</script>
<script id="report-data" type="application/json">{data}</script>
<script nonce="{nonce}" type="module">import "page/main.js";</script>
</head>
<body><noscript>This page needs JavaScript.</noscript></body>
</html>
<!--{licences}-->
)";

constexpr std::string_view icon_svg =
    R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="#3b6fe0">)"
    R"(<path d="M13 3 3 8l10 5" fill="none" stroke="#3b6fe0" stroke-width="1.5"/>)"
    R"(<circle cx="3" cy="8" r="3"/><circle cx="13" cy="3" r="3"/><circle cx="13" cy="13" r="3"/>)"
    R"(</svg>)";

/// JSON in which no text can end the script element around it.
std::string script_json(const Document& json) {
  std::string safe;
  for (const char c : json_text(json)) safe += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return safe;
}

std::string whole_document(const Document& data, std::string_view may_connect_to) {
  std::string styles;
  Document modules;
  for (const auto& [name, content] : assets()) {
    if (name.ends_with(".css")) {
      styles += content;
    } else {
      modules["imports"][std::string(name)] =
          data_url("text/javascript", fmt::format("{}\n//# sourceURL={}", content, name));
    }
  }
  return fmt::format(html_pattern, fmt::arg("nonce", random_secret()),
                     fmt::arg("connect", may_connect_to),
                     fmt::arg("icon", data_url("image/svg+xml", icon_svg)),
                     fmt::arg("styles", styles), fmt::arg("modules", script_json(modules)),
                     fmt::arg("data", script_json(data)), fmt::arg("licences", licences()));
}

constexpr std::size_t most_report_bytes = std::size_t{48} << 20;
constexpr std::size_t most_report_tasks = 500;
constexpr std::size_t most_report_tasks_per_step = 20;
constexpr std::size_t most_report_studies_per_step = 8;

/// A study inside a foreach is one study for each branch.
void add_studies(Api& api, const Query& step, Document& studies) {
  const Document instances = studies.emplace_back(api.answer("study", step)).at("instances");
  for (std::size_t i = 1; i < std::min(instances.size(), most_report_studies_per_step); ++i) {
    Query query = step;
    query.emplace("instance", instances[i]);
    studies.push_back(api.answer("study", query));
  }
}

/// Gives each report item its `content`, until they have filled the file.
void embed_items(Api& api, Document& tasks) {
  std::size_t bytes = 0;
  for (Document& task : tasks) {
    for (Document& item : task.at("artifacts")) {
      try {
        if (bytes > most_report_bytes) throw Error("left out, since the report is full");
        item["content"] =
            api.answer("artifact", {{"address", item.at("address").get<std::string>()}});
        bytes += json_text(item["content"]).size();
      } catch (const std::exception& error) {
        item["error"] = error.what();
      }
    }
  }
}

}  // namespace

std::string page_html() { return whole_document(nullptr, "'self'"); }
std::string report_html(const Document& data) { return whole_document(data, "'none'"); }

Document report_data(Api& api, const std::string& run) {
  const Query whole{{"address", run}};
  Document data{{"written", cli::json_time(unix_time())},
                {"studies", Document::array()},
                {"tasks", Document::array()}};
  for (const char* topic : {"run", "timeline", "curves", "items"})
    data[topic] = api.answer(topic, whole);
  embed_items(api, data["items"].at("tasks"));
  const Document steps = data["run"].at("steps");
  for (const Document& step : steps) {
    Query query{{"address", run}, {"step", step.at("name").get<std::string>()}};
    if (step.at("is_trial") == true) {
      add_studies(api, query, data["studies"]);
    } else if (data["tasks"].size() < most_report_tasks) {
      query.emplace("limit", std::to_string(most_report_tasks_per_step));
      std::ranges::copy(api.answer("tasks", query).at("tasks"), std::back_inserter(data["tasks"]));
    }
  }
  return data;
}

}  // namespace flowrun::web
