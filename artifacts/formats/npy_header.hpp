#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flowrun {

/// The Python literal that describes an npy file's array, such as
/// `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
struct NpyHeader {
  std::string descr{};
  bool fortran_order = false;
  std::vector<std::int64_t> shape{};

  /// Throws unless it has just those three keys, and `descr` is a string.
  static NpyHeader parse(std::string_view text);
  std::string text() const;
};

}  // namespace flowrun
