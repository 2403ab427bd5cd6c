#pragma once

// Internal to flowrun: any release may change what is here.

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/scalar.hpp>
#include <flowrun/support/function_ref.hpp>

// Positions in a document. They keep the JSON library out of users' translation units.

namespace flowrun {

/// The CBOR tag (RFC 8746) of a little-endian array of `Number`.
template <class Number>
inline constexpr std::uint64_t packing_of = [] {
  const std::uint64_t width = std::bit_width(sizeof(Number)) - 1;
  if (std::is_floating_point_v<Number>) return 83 + width;
  return (std::is_signed_v<Number> ? 72 : 64) + (width > 0 ? 4 + width : 0);
}();

/// Fills one node of a document. Finish with a child before asking for the next.
class Writer {
 public:
  /// Without a store, only plain values can be written.
  Writer(Document& node, ArtifactStore* store) : node_(&node), store_(store) {}

  void boolean(bool value);
  void integer(std::int64_t value);
  void natural(std::uint64_t value);
  void real(double value);
  void text(std::string_view value);
  void packed(std::uint64_t packing, std::string_view bytes);
  void artifact(const Artifact& value);

  void begin_list();
  Writer element();
  /// Gives the elements of an unordered container an order that does not vary.
  void sort_list();
  void begin_object();
  Writer field(const std::string& name);

  /// Throws if the writer has no store.
  ArtifactStore& store() const;

 private:
  Document* node_;
  ArtifactStore* store_;
};

/// Reads one node of a document, following it if it stands for another artifact. A mismatch throws
/// a `UsageError` that says where it is. A child must not outlive its parent.
class Reader {
 public:
  /// `item` is one sound item of CBOR, and must outlive the reader.
  Reader(std::string_view item, ArtifactStore* store)
      : item_(item), store_(store), resolved_{item, nullptr} {}

  bool is_null() const;
  bool boolean() const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  std::uint64_t natural(std::uint64_t most) const;
  double real(double most) const;
  std::string text() const;
  Scalar scalar() const;
  /// The bytes, if the node is a list packed in just this way.
  std::optional<std::string_view> packed(std::uint64_t packing) const;
  /// The artifact that the node stands for. A plain node is first stored, as one of this type.
  Artifact artifact(FunctionRef<std::string()> type) const;

  std::size_t list_size() const;
  void expect_list_size(std::size_t size) const;
  /// Elements are quickest read in order.
  Reader element(std::size_t index) const;

  std::vector<std::string> field_names() const;
  std::optional<Reader> find_field(const std::string& name) const;
  Reader field(const std::string& name) const;
  void refuse_other_fields(const std::vector<std::string>& known) const;

  ArtifactStore& store() const;

 private:
  /// A name and its item.
  using Field = std::pair<std::string_view, std::string_view>;

  std::string_view value() const;
  /// Null unless the value is a number or a bool.
  Document simple() const;
  std::string_view list() const;
  /// Sorted by name.
  const std::vector<Field>& fields() const;
  std::string place() const;
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void expected(std::string_view what) const;

  std::string_view item_;
  ArtifactStore* store_;
  /// What the node stands for, once it has been loaded or unpacked.
  mutable Payload resolved_;
  mutable std::vector<Field> fields_;
  /// The elements of a list from `next_index_` on.
  mutable std::string_view unread_;
  mutable std::size_t next_index_ = 0;
  const Reader* parent_ = nullptr;
  std::optional<std::string_view> name_;
  std::size_t index_ = 0;
};

using Fill = FunctionRef<void(Writer)>;
using Take = FunctionRef<void(const Reader&)>;

Artifact write_artifact(ArtifactStore& store, std::string type, std::optional<std::string> preview,
                        const Fill& fill);
void read_artifact(ArtifactStore& store, const Artifact& artifact, const Take& take);
std::string write_cbor(const Fill& fill);
void read_cbor(std::string_view bytes, const Take& take);

}  // namespace flowrun
