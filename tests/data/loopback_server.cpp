#include "loopback_server.hpp"

#include <httplib.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include <flowrun/support/error.hpp>

namespace flowrun::testing {
namespace {

using Responder = std::function<void(httplib::Response&)>;

std::string address_of(int port) { return "http://127.0.0.1:" + std::to_string(port); }

Responder half_of(const std::string& body, const std::function<void()>& before_hanging_up) {
  return [=](httplib::Response& response) {
    response.set_content_provider(body.size(), "application/octet-stream",
                                  [=](std::size_t, std::size_t, httplib::DataSink& sink) {
                                    sink.write(body.data(), body.size() / 2);
                                    before_hanging_up();
                                    return false;
                                  });
  };
}

}  // namespace

struct LoopbackServer::State {
  std::mutex mutex;
  std::map<std::string, Responder> routes;
  std::atomic<int> requests = 0;
  std::atomic<bool> stopping = false;
  httplib::Server server;
  int port = 0;
  std::jthread thread;

  void route(const std::string& path, Responder responder) {
    const std::scoped_lock lock(mutex);
    routes[path] = std::move(responder);
  }

  void respond(const httplib::Request& request, httplib::Response& response) {
    ++requests;
    const std::scoped_lock lock(mutex);
    if (const auto found = routes.find(request.path); found != routes.end()) {
      found->second(response);
    } else {
      response.status = httplib::NotFound_404;
    }
  }
};

LoopbackServer::LoopbackServer() : state_(std::make_unique<State>()) {
  state_->server.Get(".*", std::bind_front(&State::respond, state_.get()));
  state_->port = state_->server.bind_to_any_port("127.0.0.1");
  if (state_->port < 0) throw_system_error("listen on", "127.0.0.1");
  state_->thread = std::jthread([this] { state_->server.listen_after_bind(); });
  state_->server.wait_until_ready();
}

LoopbackServer::~LoopbackServer() {
  state_->stopping = true;
  state_->stopping.notify_all();
  state_->server.stop();
  state_->thread.join();
}

std::string LoopbackServer::address() const { return address_of(state_->port); }

int LoopbackServer::request_count() const { return state_->requests; }

void LoopbackServer::serve(const std::string& path, const std::string& body) {
  state_->route(path, [body](httplib::Response& response) {
    response.set_content(body, "application/octet-stream");
  });
}

void LoopbackServer::redirect(const std::string& path, const std::string& target) {
  state_->route(path, [target](httplib::Response& response) { response.set_redirect(target); });
}

void LoopbackServer::truncate(const std::string& path, const std::string& body) {
  state_->route(path, half_of(body, [] {}));
}

void LoopbackServer::stall(const std::string& path, const std::string& body) {
  state_->route(path, half_of(body, [this] { state_->stopping.wait(false); }));
}

std::string ClosedPort::address() const { return address_of(port_.number()); }

}  // namespace flowrun::testing
