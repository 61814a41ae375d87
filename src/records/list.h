#pragma once

#include "records/encoding.h"

namespace warpglass::records {

/// Any number of records, to be read in order. They are kept compressed, so that a million launches
/// take megabytes and not gigabytes.
template <class Element>
class List {
 public:
  void push_back(const Element& element) {
    encode(element, newest_);
    ++size_;
    if (newest_.size() >= kChunkBytes) close_chunk();
  }

  /// Gives back the room that is kept for more elements.
  void shrink_to_fit() {
    if (!newest_.empty()) close_chunk();
    newest_.shrink_to_fit();
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  Element front() const {
    const std::string chunk = chunks_.empty() ? newest_ : decompress(chunks_.front());
    std::string_view bytes = chunk;
    Element element;
    decode(element, bytes);
    return element;
  }

  /// The element that `visit` is given lasts only for that call.
  void for_each(auto&& visit) const {
    Element element;
    const auto visit_all = [&](std::string_view bytes) {
      while (!bytes.empty()) {
        decode(element, bytes);
        visit(std::as_const(element));
      }
    };
    for (const std::string& chunk : chunks_) visit_all(decompress(chunk));
    visit_all(newest_);
  }

 private:
  static constexpr size_t kChunkBytes = 256 << 10;

  void close_chunk() {
    chunks_.push_back(compress(newest_));
    newest_.clear();
  }

  std::vector<std::string> chunks_;
  std::string newest_;
  size_t size_ = 0;
};

}  // namespace warpglass::records
