#include "web/access.hpp"

#include <openssl/crypto.h>

#include <flowrun/support/text.hpp>

namespace flowrun::web {
namespace {

/// The name, and the port if there is one.
std::pair<std::string_view, std::string_view> split_host(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon == std::string_view::npos || host.ends_with(']')) return {host, "80"};
  return {host.substr(0, colon), host.substr(colon + 1)};
}

}  // namespace

bool is_loopback_host(std::string_view host) {
  const auto [name, port] = split_host(host);
  return (name == "127.0.0.1" || lowercase(name) == "localhost" || name == "[::1]") &&
         parse_number<std::uint16_t>(port);
}

bool Token::matches(std::string_view given) const {
  return given.size() == text_.size() &&
         CRYPTO_memcmp(given.data(), text_.data(), text_.size()) == 0;
}

}  // namespace flowrun::web
