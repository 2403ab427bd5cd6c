#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <flowrun/artifacts/document.hpp>

#include "web/api/api.hpp"

namespace flowrun::web {

/// A style sheet if its name ends in ".css", and else a JavaScript module.
struct Asset {
  std::string_view name;
  std::string_view content;
};

/// The files under page/ and their libraries, as the build embedded them.
std::vector<Asset> assets();
/// The notices that must go with every copy of those libraries.
std::string_view licences();

// Each page is one document with all its scripts and styles, under a content security policy that
// lets no other script run and nothing be loaded from elsewhere.

/// The page that asks the server for its data.
std::string page_html();
/// The page that shows what `report_data` gathered.
std::string report_html(const Document& data);

/// All that a run's report shows, in the shapes that the page gets from the server. Its size is
/// bounded, however large the run.
Document report_data(Api& api, const std::string& run);

}  // namespace flowrun::web
