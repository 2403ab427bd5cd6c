#include "web/api/request.hpp"

#include <array>
#include <cctype>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "inspecting/run_json.hpp"

namespace flowrun::web {
namespace {

Artifact part_of(const ArtifactStore& store, const Artifact& whole, const Document& pointer) {
  const Document document = load_document(store, whole);
  try {
    return artifact_in(document.at(Document::json_pointer(pointer.get<std::string>()))).value();
  } catch (const std::exception&) {
    throw UsageError(fmt::format("the artifact holds no other at {}", pointer.dump()));
  }
}

}  // namespace

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string data_url(std::string_view media_type, std::string_view bytes) {
  return fmt::format("data:{};base64,{}", media_type, base64(bytes));
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = std::isalnum(byte) || c == '-' || c == '.' || c == '_';
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string random_secret() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error("the system gave no random numbers");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string Request::text(const std::string& name) const {
  const auto found = query_->find(name);
  return found == query_->end() ? "" : found->second;
}

std::vector<std::string> Request::texts(const std::string& name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : *query_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

const RunRecord& Request::run() {
  if (!run_) run_ = browser_.run(address());
  return *run_;
}

const RunIndex& Request::index() {
  if (!index_) index_ = indexes_->of(browser_, run());
  return *index_;
}

const Bill& Request::bill() {
  if (!bill_) bill_ = catalog().bill(run());
  return *bill_;
}

const Document& Request::progress() {
  if (!progress_.is_null()) return progress_;
  const auto text = run().status == Status::running
                        ? try_read_file(browser_.store().progress(run().id))
                        : std::nullopt;
  return progress_ = Document::parse(text.value_or("{}"));
}

Artifact Request::artifact() {
  Artifact found;
  if (const auto position = number<std::size_t>("input")) {
    const TaskRecord owner = task();
    if (*position >= owner.inputs.size())
      throw UsageError(fmt::format("{} has {}", owner.name, counted(owner.inputs.size(), "input")));
    found = owner.inputs[*position];
  } else {
    found = browser_.artifact(address());
  }
  // One JSON list, since a query's parameters come in no certain order.
  const Document parts = Document::parse(text("parts"), nullptr, false);
  if (!parts.is_array()) return found;
  for (const Document& pointer : parts) found = part_of(store(), found, pointer);
  return found;
}

TaskRecord Request::record_of(const RunIndex::Entry& entry) {
  return browser_.task(run(), index().name_of(entry));
}

Document Request::summary(const Artifact& artifact) {
  return cli::artifact_json(browser_, artifact);
}

Document Request::link(const RunRecord& owner, const std::string& task, const std::string& name,
                       const Artifact& artifact) {
  Document json = summary(artifact);
  json["name"] = name;
  json["address"] = fmt::format("{}/{}/{}", owner.name(), task, name);
  return json;
}

}  // namespace flowrun::web
