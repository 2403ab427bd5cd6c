#include <algorithm>

#include <flowrun/artifacts/cursors.hpp>
#include <flowrun/support/error.hpp>

#include "cbor.hpp"

namespace flowrun {

void Writer::boolean(bool value) { *node_ = value; }
void Writer::integer(std::int64_t value) { *node_ = value; }
void Writer::natural(std::uint64_t value) { *node_ = value; }
void Writer::real(double value) { *node_ = value; }
void Writer::text(std::string_view value) { *node_ = value; }
void Writer::artifact(const Artifact& value) { *node_ = artifact_node(value); }

void Writer::packed(std::uint64_t packing, std::string_view bytes) {
  *node_ = packed_node(packing, bytes);
}

void Writer::begin_list() { *node_ = Document::array(); }
Writer Writer::element() { return {node_->emplace_back(), store_}; }

void Writer::sort_list() {
  auto& elements = node_->get_ref<Document::array_t&>();
  std::ranges::sort(elements, [](const Document& a, const Document& b) { return a < b; });
}

void Writer::begin_object() { *node_ = Document::object(); }

Writer Writer::field(const std::string& name) {
  if (node_->contains(name)) throw Error("a struct saves two fields called '" + name + "'");
  return {(*node_)[name], store_};
}

ArtifactStore& Writer::store() const {
  if (!store_) throw Error("only a plain value can stand here, not a file, tensor or model");
  return *store_;
}

Artifact write_artifact(ArtifactStore& store, std::string type, std::optional<std::string> preview,
                        const Fill& fill) {
  Document document;
  fill(Writer(document, &store));
  return save_document(store, std::move(document), std::move(type), std::move(preview));
}

std::string write_cbor(const Fill& fill) {
  Document document;
  fill(Writer(document, nullptr));
  return to_cbor(document);
}

}  // namespace flowrun
