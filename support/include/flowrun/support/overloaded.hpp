#pragma once

// Internal to flowrun: any release may change what is here.

namespace flowrun {

/// Joins lambdas into one visitor for `std::visit`.
template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

}  // namespace flowrun
