#include "running/progress_file.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>

namespace flowrun::cli {

using namespace std::chrono_literals;

ProgressFile::~ProgressFile() {
  if (!writing_.valid()) return;
  writing_.wait();
  ::unlink(path_.c_str());
}

bool ProgressFile::is_due() const {
  return std::chrono::steady_clock::now() - updated_ > 1s &&
         (!writing_.valid() || writing_.wait_for(0s) == std::future_status::ready);
}

void ProgressFile::update(const Meters& meters) {
  updated_ = std::chrono::steady_clock::now();
  Document entries = Document::object();
  for (const auto& [name, meter] : meters) {
    if (const std::string text = meter.describe(false); !text.empty())
      entries[name] = {{"text", text}, {"share", or_null(meter.share())}};
  }
  std::string content = json_text(entries);
  if (content == content_) return;
  content_ = content;
  writing_ = std::async(std::launch::async, [path = path_, content = std::move(content)] {
    PendingFile file(path.parent_path());
    file.write(content);
    file.publish(path);
  });
}

}  // namespace flowrun::cli
