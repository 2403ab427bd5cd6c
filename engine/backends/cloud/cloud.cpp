#include "backends/cloud/cloud.hpp"

#include <unistd.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/linux.hpp>
#include <flowrun/support/text.hpp>

#include "store/section.hpp"

namespace flowrun::cloud {
namespace {

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::string code_in(std::string_view complaint) {
  for (const std::string_view lead : {"An error occurred (", "Error from server ("}) {
    const std::size_t at = complaint.find(lead);
    if (at == std::string_view::npos) continue;
    complaint.remove_prefix(at + lead.size());
    return std::string(complaint.substr(0, complaint.find(')')));
  }
  if (mentions_any(complaint, {"Unable to locate credentials"})) return "NoCredentials";
  return mentions_any(complaint, {"is invalid", "Parameter validation failed"}) ? "Invalid" : "";
}

}  // namespace

void CloudSettings::read(Section& section) {
  section.read("bucket", bucket.blobs, [](const toml::node& node) {
    std::string address = toml_text(node);
    if (!address.starts_with("s3://")) throw UsageError("expected s3://BUCKET/PREFIX");
    return address;
  });
  section.read("node_endpoint", node_endpoint, toml_text);
  section.read("image", image, toml_text);
  section.read("vm_type", vm_type, toml_text);
  section.read("spot", spot, toml_bool);
}

Document run_tool(const Names& arguments, const Document& input, EnvironmentChanges environment) {
  const std::string& program = arguments.at(0);
  if (!find_program(program))
    throw Refusal("NotInstalled", fmt::format("there is no `{}` program on PATH", program));
  const MemoryFile request;
  const MemoryFile complaints;
  write_all(request.descriptor.get(), input.dump(), "a request");
  ::lseek(request.descriptor.get(), 0, SEEK_SET);
  const auto [status, output] = run_and_capture(
      {.arguments = arguments,
       .environment = std::move(environment),
       .descriptors = {{STDIN_FILENO, request.descriptor.get()},
                       {STDERR_FILENO, complaints.descriptor.get()}},
       .own_session = true});  // Ctrl-C must not lose the answer to what was started.
  if (status.ok()) return Document::parse(output, nullptr, false);
  const std::string complaint = read_file(complaints.path());
  throw_complaint(program, trim(complaint).empty() ? status.describe() : complaint);
}

void throw_complaint(const std::string& program, std::string_view complaint) {
  const std::string code = code_in(complaint);
  const std::string message =
      fmt::format("{}{}", trim(complaint).starts_with(program + ":") ? "" : program + ": ",
                  one_line(trim(complaint), 600));
  const bool may_pass =
      code.empty() || code.starts_with('5') ||
      mentions_any(code, {"Throttl", "TooManyRequests", "RequestLimitExceeded", "Unavailable",
                          "Internal", "ServerException", "Timeout", "Expired"});
  if (may_pass) throw hosts::Disconnected(message);
  throw Refusal(code, message);
}

Document aws(const std::string& region, const std::string& service, const std::string& operation,
             const Document& request) {
  Names words{"aws", service, operation, "--output=json", "--cli-input-json", "file:///dev/stdin"};
  if (!region.empty()) words.push_back("--region=" + region);
  return run_tool(words, request,
                  {{"AWS_PAGER", ""},
                   {"AWS_CLI_AUTO_PROMPT", "off"},
                   {"AWS_CLI_FILE_ENCODING", "UTF-8"},
                   {"AWS_CLI_OUTPUT_ENCODING", "UTF-8"}});
}

std::string configured_aws_region() {
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (const auto region = nonempty_variable(name)) return *region;
  }
  if (!find_program("aws")) return "";
  const Captured configured = run_and_capture({.arguments = {"aws", "configure", "get", "region"}});
  return configured.status.ok() ? std::string(trim(configured.output)) : "";
}

std::string aws_region(const std::string& given) {
  std::string region = given.empty() ? configured_aws_region() : given;
  if (region.empty())
    throw UsageError("no AWS region is set; give --region, or run `aws configure`");
  return region;
}

std::string text_at(const Document& document, const std::string& pointer) {
  const Document::json_pointer path(pointer);
  return document.contains(path) && document[path].is_string() ? document[path].get<std::string>()
                                                               : "";
}

Document list_at(const Document& document, const std::string& pointer) {
  const Document::json_pointer path(pointer);
  return document.contains(path) && document[path].is_array() ? document[path] : Document::array();
}

}  // namespace flowrun::cloud
