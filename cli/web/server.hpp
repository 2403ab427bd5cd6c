#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "web/api/api.hpp"
#include "web/api/request.hpp"

namespace flowrun::web {

/// Whether a Host header names this machine, at whatever port a tunnel has put the server. A site
/// that points its own name at 127.0.0.1 is found out by this.
bool is_loopback_host(std::string_view host);

/// The secret that keeps this machine's other users out. It lasts as long as the server.
/// It is never a cookie, which a browser would send to every other port of 127.0.0.1.
class Token {
 public:
  const std::string& text() const { return text_; }
  /// Takes equally long however much of `given` is right.
  bool matches(std::string_view given) const;

 private:
  std::string text_ = random_secret();
};

/// Answers on 127.0.0.1 until the process ends. Without a `port` it takes the usual one, or else
/// any. Once it listens, `announce` is given the link that lets a browser in.
void serve(Api& api, std::optional<int> port,
           const std::function<void(const std::string& link)>& announce);

}  // namespace flowrun::web
