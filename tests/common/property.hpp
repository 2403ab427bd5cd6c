#pragma once

#include <rapidcheck.h>

#include <sstream>

#include <gtest/gtest.h>

namespace flowrun::testing {

/// Tries a RapidCheck property on so many cases, the same ones every time.
template <class Property>
void expect_property(int cases, Property property) {
  rc::detail::TestParams settings;
  settings.seed = 1;
  settings.maxSuccess = cases;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, settings);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << message.str();
}

}  // namespace flowrun::testing
