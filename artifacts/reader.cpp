// Reading CBOR where it lies, so that a large value needs no tree in memory.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <flowrun/artifacts/cursors.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/limits.hpp>
#include <flowrun/support/text.hpp>

#include "cbor.hpp"

namespace flowrun {
namespace {

enum class Major : std::uint8_t { natural, negative, bytes, text, list, map, tag, simple };

/// What every item starts with (RFC 8949, section 3).
struct CborHead {
  Major major;
  std::uint64_t argument;
};

void require_sound(bool holds, std::string_view problem) {
  if (!holds) throw Error(fmt::format("a stored value is damaged: {}", problem));
}

std::string_view take_bytes(std::string_view& rest, std::uint64_t count) {
  require_sound(count <= rest.size(), "it ends too soon");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

CborHead take_head(std::string_view& rest) {
  const unsigned first = static_cast<std::uint8_t>(take_bytes(rest, 1)[0]);
  const unsigned form = first & 0x1FU;
  CborHead head{static_cast<Major>(first >> 5U), form};
  if (form < 24) return head;
  require_sound(form < 28, "an item has no length");
  head.argument = 0;
  for (const char byte : take_bytes(rest, 1U << (form - 24)))
    head.argument = head.argument << 8U | static_cast<std::uint8_t>(byte);
  return head;
}

CborHead head_of(std::string_view item) { return take_head(item); }

/// Takes one whole item off the front, and throws unless it is of the forms that we write.
std::string_view take_item(std::string_view& rest, std::size_t depth = 0) {
  const std::string_view start = rest;
  CborHead head = take_head(rest);
  if (head.major == Major::tag) {
    head = take_head(rest);
    require_sound(head.major == Major::bytes, "a tag has no bytes");
  }
  if (head.major == Major::bytes || head.major == Major::text) take_bytes(rest, head.argument);
  if (head.major == Major::list || head.major == Major::map) {
    require_sound(head.argument <= rest.size(), "it ends too soon");
    if (depth == limits::value_depth)
      throw Error(fmt::format("a value is nested more than {} deep", limits::value_depth));
    for (auto count = head.argument * (head.major == Major::map ? 2 : 1); count > 0; --count)
      take_item(rest, depth + 1);
  }
  return start.substr(0, start.size() - rest.size());
}

/// The item's bytes, if they have this tag.
std::optional<std::string_view> bytes_tagged(std::uint64_t tag, std::string_view item) {
  const CborHead head = take_head(item);
  if (head.major != Major::tag || head.argument != tag) return std::nullopt;
  take_head(item);
  return item;
}

std::optional<Artifact> artifact_at(std::string_view item) {
  const auto handle = bytes_tagged(artifact_tag, item);
  return handle ? std::optional(Artifact::decode(*handle)) : std::nullopt;
}

Payload value_of(const ArtifactStore& store, const Artifact& artifact) {
  const Envelope envelope = store.envelope(artifact);
  if (envelope.format != formats::value)
    throw Error(fmt::format("an artifact of type {} is not a plain value", envelope.type));
  Payload payload = store.payload(envelope);
  check_cbor_outline(payload.bytes);
  return payload;
}

/// The node with a whole number such as 1e3 turned into an integer, where that is exact.
Document as_whole_number(const Document& node) {
  if (!node.is_number_float()) return node.is_number() ? node : Document();
  const auto number = node.get<double>();
  if (number != std::trunc(number) || std::abs(number) > 0x1p53) return {};
  return static_cast<std::int64_t>(number);
}

}  // namespace

void check_cbor_outline(std::string_view bytes) {
  take_item(bytes);
  require_sound(bytes.empty(), "more follows its end");
}

Document load_document(const ArtifactStore& store, const Artifact& artifact) {
  return from_cbor(value_of(store, artifact).bytes);
}

bool Reader::is_null() const {
  const auto held = artifact_at(item_);
  // Only a small optional can be null, so no other artifact has to be loaded to tell.
  if (held && (!held->inline_envelope() ||
               !Envelope::decode(*held->inline_envelope()).type.starts_with("optional<"))) {
    return false;
  }
  return value() == "\xF6";
}

bool Reader::boolean() const {
  const Document flag = simple();
  if (!flag.is_boolean()) expected("true or false");
  return flag.get<bool>();
}

std::int64_t Reader::integer(std::int64_t least, std::int64_t most) const {
  const Document number = simple();
  if (!number.is_number()) expected("a whole number");
  const Document whole = as_whole_number(number);
  const bool fits = whole.is_number_unsigned()
                        ? std::cmp_less_equal(whole.get<std::uint64_t>(), most)
                        : whole.is_number() && whole >= least && whole <= most;
  if (!fits) expected(fmt::format("a whole number from {} to {}", least, most));
  return whole.get<std::int64_t>();
}

std::uint64_t Reader::natural(std::uint64_t most) const {
  const Document number = simple();
  if (!number.is_number()) expected("a whole number");
  const Document whole = as_whole_number(number);
  const bool non_negative =
      whole.is_number_unsigned() || (whole.is_number() && whole.get<std::int64_t>() >= 0);
  if (!non_negative || whole.get<std::uint64_t>() > most) {
    expected(fmt::format("a whole number from 0 to {}", most));
  }
  return whole.get<std::uint64_t>();
}

double Reader::real(double most) const {
  const Document found = simple();
  if (!found.is_number()) expected("a number");
  const auto number = found.get<double>();
  if (std::isfinite(number) && std::abs(number) > most) {
    expected(fmt::format("a number no larger than {:g}", most));
  }
  return number;
}

std::string Reader::text() const {
  std::string_view rest = value();
  if (take_head(rest).major != Major::text) expected("a string");
  return std::string(rest);
}

Scalar Reader::scalar() const {
  if (head_of(value()).major == Major::text) return text();
  const Document found = simple();
  if (found.is_boolean()) return found.get<bool>();
  if (found.is_number_integer()) return integer(INT64_MIN, INT64_MAX);
  if (!found.is_number()) expected("a number, a string, true or false");
  return found.get<double>();
}

std::optional<std::string_view> Reader::packed(std::uint64_t packing) const {
  return bytes_tagged(packing, value());
}

Artifact Reader::artifact(FunctionRef<std::string()> type) const {
  if (auto held = artifact_at(item_)) return *std::move(held);
  return save_document(store(), from_cbor(item_), type());
}

std::size_t Reader::list_size() const {
  if (head_of(value()).major == Major::tag) return packed_size(from_cbor(value()));
  return head_of(list()).argument;
}

void Reader::expect_list_size(std::size_t size) const {
  if (list_size() != size) expected("a list of " + counted(size, "element"));
}

Reader Reader::element(std::size_t index) const {
  if (unread_.empty() || index < next_index_) {
    unread_ = list();
    take_head(unread_);
    next_index_ = 0;
  }
  for (; next_index_ < index; ++next_index_) take_item(unread_);
  Reader child(take_item(unread_), store_);
  child.parent_ = this;
  child.index_ = next_index_++;
  return child;
}

std::vector<std::string> Reader::field_names() const {
  std::vector<std::string> names;
  names.reserve(fields().size());
  for (const Field& field : fields()) names.emplace_back(field.first);
  return names;
}

std::optional<Reader> Reader::find_field(const std::string& name) const {
  const auto found = std::ranges::lower_bound(fields(), std::string_view(name), {}, &Field::first);
  if (found == fields().end() || found->first != name) return std::nullopt;
  Reader child(found->second, store_);
  child.parent_ = this;
  child.name_ = found->first;
  return child;
}

Reader Reader::field(const std::string& name) const {
  auto child = find_field(name);
  if (!child) fail(fmt::format("the field '{}' is missing", name));
  return *std::move(child);
}

void Reader::refuse_other_fields(const std::vector<std::string>& known) const {
  for (const auto& [name, item] : fields()) {
    if (std::ranges::count(known, name) > 0) continue;
    fail(fmt::format("there is no field '{}'{}", one_line(name, 60), suggest(name, known)));
  }
}

ArtifactStore& Reader::store() const {
  if (!store_) fail("only a plain value can stand here, not a file, tensor or model");
  return *store_;
}

std::string_view Reader::value() const {
  while (const auto held = artifact_at(resolved_.bytes)) resolved_ = value_of(store(), *held);
  return resolved_.bytes;
}

Document Reader::simple() const {
  const auto [major, argument] = head_of(value());
  if (major == Major::natural) return argument;
  return major == Major::negative || major == Major::simple ? from_cbor(value()) : Document();
}

std::string_view Reader::list() const {
  if (head_of(value()).major == Major::tag) {
    const auto unpacked = std::make_shared<const std::string>(to_cbor(unpack(from_cbor(value()))));
    resolved_ = {*unpacked, unpacked};
  }
  if (head_of(value()).major != Major::list) expected("a list");
  return value();
}

const std::vector<Reader::Field>& Reader::fields() const {
  if (!fields_.empty()) return fields_;
  std::string_view rest = value();
  const CborHead head = take_head(rest);
  if (head.major != Major::map) expected("an object");
  fields_.reserve(head.argument);
  while (!rest.empty()) {
    std::string_view name = take_item(rest);
    require_sound(take_head(name).major == Major::text, "a field's name is no text");
    fields_.emplace_back(name, take_item(rest));
  }
  std::ranges::sort(fields_, {}, &Field::first);
  return fields_;
}

std::string Reader::place() const {
  if (!parent_) return "";
  const std::string outer = parent_->place();
  if (!name_) return fmt::format("{}[{}]", outer, index_);
  return fmt::format("{}{}{}", outer, outer.empty() ? "" : ".", *name_);
}

void Reader::fail(std::string_view problem) const {
  throw UsageError(parent_ ? fmt::format("at {}: {}", place(), problem) : std::string(problem));
}

void Reader::expected(std::string_view what) const {
  const Document found = from_cbor(value());
  fail(fmt::format("expected {}, but found {}", what,
                   found.is_binary() ? "a list" : one_line(json_text(found), 60)));
}

void read_artifact(ArtifactStore& store, const Artifact& artifact, const Take& take) {
  const Payload payload = value_of(store, artifact);
  take(Reader(payload.bytes, &store));
}

void read_cbor(std::string_view bytes, const Take& take) {
  check_cbor_outline(bytes);
  take(Reader(bytes, nullptr));
}

}  // namespace flowrun
