#include <array>
#include <exception>
#include <memory>

#include <curl/curl.h>
#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/units.hpp>

#include "transfer.hpp"

namespace flowrun::data {
namespace {

using Clock = std::chrono::steady_clock;

class WebDownload {
 public:
  WebDownload(const std::string& address, const Transfer& transfer)
      : transfer_(&transfer), file_(transfer.folder) {
    if (!curl_) throw Error("cannot start libcurl");
    set(CURLOPT_URL, address.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https,file");
    set(CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_USERAGENT, "flowrun");
    set(CURLOPT_NOSIGNAL, 1L);
    // Or giving up would still wait for a name server that does not answer.
    set(CURLOPT_QUICK_EXIT, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(transfer.patience.count() / 3 + 1));
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_WRITEFUNCTION, &on_data);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_XFERINFOFUNCTION, &on_progress);
    set(CURLOPT_XFERINFODATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
    // The curl program honours these, but the library leaves that to its callers.
    for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      if (const auto bundle = nonempty_variable(name)) set(CURLOPT_CAINFO, bundle->c_str());
    }
  }

  void save_as(const fs::path& target) {
    const CURLcode result = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    if (result != CURLE_OK)
      throw Error(reason_[0] != 0 ? reason_.data() : curl_easy_strerror(result));
    file_.publish(target);
  }

 private:
  void set(CURLoption option, auto value) { curl_easy_setopt(curl_.get(), option, value); }

  /// Keeps an exception from passing through libcurl.
  bool succeeds(const auto& action) noexcept {
    try {
      action();
    } catch (...) {
      failure_ = std::current_exception();
    }
    return !failure_;
  }

  void receive(std::string_view bytes) {
    received_ += bytes.size();
    if (received_ > transfer_->size_limit) {
      throw Error("it sent more than " + format_size(transfer_->size_limit));
    }
    file_.write(bytes);
    last_heard_ = Clock::now();
  }

  void report(curl_off_t total) const {
    if (Clock::now() - last_heard_ > transfer_->patience) {
      throw Error("it sent nothing for " + format_duration(transfer_->patience));
    }
    if (received_ > 0) transfer_->progress.bytes(received_, static_cast<std::uint64_t>(total));
  }

  static std::size_t on_data(const char* bytes, std::size_t /*one*/, std::size_t size,
                             void* context) {
    auto& self = *static_cast<WebDownload*>(context);
    return self.succeeds([&] { self.receive({bytes, size}); }) ? size : CURL_WRITEFUNC_ERROR;
  }

  /// Called at least once a second, even when nothing arrives.
  static int on_progress(void* context, curl_off_t total, curl_off_t /*done*/,
                         curl_off_t /*upload_total*/, curl_off_t /*uploaded*/) {
    auto& self = *static_cast<WebDownload*>(context);
    return self.succeeds([&] { self.report(total); }) ? 0 : 1;
  }

  const Transfer* transfer_;
  PendingFile file_;
  std::uint64_t received_ = 0;
  Clock::time_point last_heard_ = Clock::now();
  std::exception_ptr failure_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

fs::path download(const std::string& address, const std::string& name, const Transfer& transfer) {
  fs::path target = transfer.folder / name;
  WebDownload(address, transfer).save_as(target);
  return target;
}

}  // namespace flowrun::data
