// An event file is a series of checksummed records, each holding one Event message.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/formats/tensorboard.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/units.hpp>

#include "protobuf.hpp"

namespace flowrun {
namespace {

using Message = ProtobufMessage;

/// Field numbers from TensorBoard's .proto files, as `MESSAGE_FIELD`.
namespace field {
constexpr unsigned event_wall_time = 1;
constexpr unsigned event_step = 2;
constexpr unsigned event_file_version = 3;
constexpr unsigned event_graph = 4;
constexpr unsigned event_summary = 5;
constexpr unsigned summary_value = 1;
constexpr unsigned value_tag = 1;
constexpr unsigned value_simple = 2;
constexpr unsigned graph_node = 1;
constexpr unsigned node_name = 1;
constexpr unsigned node_op = 2;
constexpr unsigned node_input = 3;
constexpr unsigned node_attribute = 5;
constexpr unsigned map_key = 1;
constexpr unsigned map_value = 2;
constexpr unsigned attribute_list = 1;
constexpr unsigned attribute_text = 2;
constexpr unsigned list_shape = 7;
constexpr unsigned shape_dimension = 2;
constexpr unsigned dimension_size = 1;
}  // namespace field

constexpr std::size_t most_unwritten = 1 << 16;

/// CRC-32C, scrambled as TensorFlow's record format requires.
std::uint32_t masked_crc(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t byte = 0; byte < remainders.size(); ++byte) {
      std::uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78);
      remainders[byte] = crc;
    }
    return remainders;
  }();
  std::uint32_t crc = ~0U;
  for (const char byte : bytes)
    crc = table[(crc ^ static_cast<std::uint8_t>(byte)) & 0xFF] ^ (crc >> 8);
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

/// Replaces what is not UTF-8, since one such string would make TensorBoard reject the file.
std::string as_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return std::string(text);
  return Document::parse(json_text(text)).get<std::string>();
}

Message event_at(double wall_time) { return Message().float64(field::event_wall_time, wall_time); }

Message encode_node(const ModelGraph::Node& node) {
  Message out;
  out.bytes(field::node_name, as_utf8(node.name)).bytes(field::node_op, as_utf8(node.operation));
  for (const std::string& input : node.inputs) out.bytes(field::node_input, as_utf8(input));

  const auto add_attribute = [&](std::string_view key, const Message& value) {
    out.message(field::node_attribute,
                Message().bytes(field::map_key, key).message(field::map_value, value));
  };
  if (!node.description.empty()) {
    add_attribute("description", Message().bytes(field::attribute_text, node.description));
  }
  if (!node.shape.empty()) {
    Message shape;
    for (const std::int64_t extent : node.shape) {
      shape.message(field::shape_dimension, Message().integer(field::dimension_size, extent));
    }
    add_attribute("_output_shapes", Message().message(field::attribute_list,
                                                      Message().message(field::list_shape, shape)));
  }
  return out;
}

void check_graph(const ModelGraph& graph) {
  std::set<std::string_view> names;
  for (const ModelGraph::Node& node : graph.nodes) {
    if (!names.insert(node.name).second) {
      throw Error(fmt::format("two nodes of the model's graph are named '{}'", node.name));
    }
  }
  for (const ModelGraph::Node& node : graph.nodes) {
    for (const std::string& input : node.inputs) {
      if (names.contains(input)) continue;
      throw Error(
          fmt::format("the input '{}' of '{}' is no node of the model's graph", input, node.name));
    }
  }
}

}  // namespace

EventFile::EventFile(const fs::path& folder) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  // TensorBoard reads a folder's files in the order of their names.
  path_ = folder / fmt::format("events.out.tfevents.{}.{:09}.{}", now.count() / std::nano::den,
                               now.count() % std::nano::den, ::getpid());
  create_folders(folder);
  file_ = open_file(path_, O_WRONLY | O_CREAT | O_EXCL);
  add_record(
      event_at(Seconds(now).count()).bytes(field::event_file_version, "brain.Event:2").encoded());
  flush();
}

EventFile::~EventFile() {
  try {
    flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): callers who care flush first
  }
}

void EventFile::add_scalar(std::string_view tag, double value, std::int64_t step,
                           double wall_time_seconds) {
  Message scalar;
  scalar.bytes(field::value_tag, as_utf8(tag))
      .float32(field::value_simple, static_cast<float>(value));
  add_record(event_at(wall_time_seconds)
                 .integer(field::event_step, step)
                 .message(field::event_summary, Message().message(field::summary_value, scalar))
                 .encoded());
}

void EventFile::add_graph(const ModelGraph& graph, double wall_time_seconds) {
  check_graph(graph);
  Message definition;
  for (const ModelGraph::Node& node : graph.nodes)
    definition.message(field::graph_node, encode_node(node));
  add_record(event_at(wall_time_seconds).message(field::event_graph, definition).encoded());
}

void EventFile::flush() { write_all(file_.get(), std::exchange(unwritten_, {}), path_.native()); }

void EventFile::add_record(std::string_view event) {
  std::string size;
  append_number<std::uint64_t>(size, event.size());
  for (const std::string_view part : {std::string_view(size), event}) {
    unwritten_ += part;
    append_number<std::uint32_t>(unwritten_, masked_crc(part));
  }
  if (unwritten_.size() > most_unwritten) flush();
}

}  // namespace flowrun
