#include <cmath>
#include <filesystem>

#include <c10/util/StringUtil.h>

#include <flowrun/steps/checks.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun::steps {

std::function<void(const int&)> at_least(int least) {
  return [least](int value) {
    if (value < least) throw UsageError(c10::str("must be at least ", least, ", but is ", value));
  };
}

void valid_rate(double rate) {
  if (std::isfinite(rate) && rate > 0) return;
  throw UsageError(c10::str("a learning rate must be a finite number above 0, not ", rate));
}

void valid_rates(const std::vector<double>& rates) {
  if (rates.empty()) throw UsageError("the list is empty; give at least one learning rate");
  for (const double rate : rates) valid_rate(rate);
}

void existing_path(const std::string& path) {
  if (path.empty() || std::filesystem::exists(path)) return;
  throw UsageError("there is no file or folder '" + path + "'");
}

}  // namespace flowrun::steps
