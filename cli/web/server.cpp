#include "web/server.hpp"

#include <httplib.h>

#include <fmt/format.h>
#include <openssl/crypto.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "web/html.hpp"

// The one file that includes cpp-httplib, which is slow to compile.

namespace flowrun::web {
namespace {

/// The name, and the port if there is one.
std::pair<std::string_view, std::string_view> split_host(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon == std::string_view::npos || host.ends_with(']')) return {host, "80"};
  return {host.substr(0, colon), host.substr(colon + 1)};
}

constexpr int usual_port = 8321;
constexpr const char* loopback = "127.0.0.1";

void refuse(httplib::Response& response, int status, const std::string& reason) {
  response.status = status;
  response.set_content(reason + "\n", "text/plain; charset=utf-8");
}

/// Answers the request itself unless it may go on.
bool admit(const Token& token, const httplib::Request& request, httplib::Response& response) {
  const std::string host = request.get_header_value("Host");
  if (!is_loopback_host(host)) {
    refuse(response, 403, "This server answers only as 127.0.0.1 or localhost.");
  } else if (request.method != "GET" && request.method != "HEAD") {
    response.set_header("Allow", "GET, HEAD");
    refuse(response, 405, "This server is read-only.");
  } else if (request.path != "/" && !token.matches(request.get_param_value("token"))) {
    // The page itself holds nothing of the store, and keeps the token for its later requests.
    refuse(response, 401,
           "This page needs its token. Open the link that `flowrun ui` printed when it started.");
  } else {
    return true;
  }
  return false;
}

Query query_of(const httplib::Request& request) {
  Query query(request.params.begin(), request.params.end());
  query.erase("token");
  return query;
}

/// Never with a type that a browser would display, since a stored file may hold a script.
void send_download(const Download& download, httplib::Response& response) {
  response.set_header("Content-Disposition",
                      "attachment; filename*=UTF-8''" + percent_encoded(download.name));
  response.set_chunked_content_provider(
      "application/octet-stream",
      [produce = download.produce](std::size_t, httplib::DataSink& sink) {
        constexpr std::size_t piece = 1 << 20;  // The library copies each piece that it is given.
        try {
          produce([&](std::string_view bytes) {
            for (std::size_t at = 0; at < bytes.size(); at += piece) {
              if (!sink.write(&bytes[at], std::min(piece, bytes.size() - at)))
                throw Error("the browser has gone");
            }
          });
        } catch (const std::exception&) {
          return false;  // The missing last chunk tells the browser that the download failed.
        }
        sink.done();
        return true;
      });
}

void explain_failure(const httplib::Request& /*request*/, httplib::Response& response,
                     const std::exception_ptr& failure) try {
  std::rethrow_exception(failure);
} catch (const UsageError& error) {
  refuse(response, 404, error.what());
} catch (const std::exception& error) {
  refuse(response, 500, error.what());
}

int bind_port(httplib::Server& server, std::optional<int> asked) {
  // The library's default would let a second server share the port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  const int wanted = asked.value_or(usual_port);
  if (wanted != 0 && server.bind_to_port(loopback, wanted)) return wanted;
  const int port = asked.value_or(0) == 0 ? server.bind_to_any_port(loopback) : -1;
  if (port < 0) throw_system_error("listen on", fmt::format("{}:{}", loopback, wanted));
  return port;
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

void serve(Api& api, std::optional<int> port,
           const std::function<void(const std::string& link)>& announce) {
  using httplib::Request, httplib::Response;
  const Token token;
  httplib::Server server;
  server.set_tcp_nodelay(true);
  server.set_payload_max_length(0);
  server.set_default_headers({{"Cache-Control", "no-store"},
                              {"Content-Security-Policy", "frame-ancestors 'none'"},
                              {"Cross-Origin-Opener-Policy", "same-origin"},
                              {"Cross-Origin-Resource-Policy", "same-origin"},
                              {"Referrer-Policy", "no-referrer"},
                              {"X-Content-Type-Options", "nosniff"}});
  server.set_exception_handler(explain_failure);
  server.set_pre_routing_handler([&](const Request& request, Response& response) {
    using enum httplib::Server::HandlerResponse;
    return admit(token, request, response) ? Unhandled : Handled;
  });
  server.Get("/", [](const Request&, Response& response) {
    response.set_content(page_html(), "text/html; charset=utf-8");
  });
  server.Get("/api/:topic", [&](const Request& request, Response& response) {
    response.set_content(api.answer_as_text(request.path_params.at("topic"), query_of(request)),
                         "application/json");
  });
  server.Get("/download", [&](const Request& request, Response& response) {
    send_download(api.download(query_of(request)), response);
  });

  announce(fmt::format("http://{}:{}/?token={}", loopback, bind_port(server, port), token.text()));
  if (!server.listen_after_bind()) throw_system_error("accept connections");
}

}  // namespace flowrun::web
