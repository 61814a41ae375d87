#include "records/journal.h"

#include <unistd.h>

#include <istream>
#include <map>
#include <random>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "records/encoding.h"
#include "records/entry.h"

namespace warpglass::records {
namespace {

constexpr size_t kTypes = std::variant_size_v<Entry::variant>;
constexpr uint32_t kMark = 0x9e574731;
constexpr uint32_t kLargestFrame = 64 << 20;
/// A larger entry is not kept for the next to lean on, which bounds what a reader holds.
constexpr size_t kLargestKept = 32 << 10;

struct Header {
  uint32_t mark = kMark;
  uint32_t size = 0;  ///< Of the compressed bytes that follow.
  uint64_t writer = 0;
  uint32_t type = 0;
  uint32_t checksum = 0;
};

/// It covers the entry leant on too, so a frame whose predecessor was lost is not misread.
uint32_t checksum_of(Header header, std::string_view compressed, std::string_view last) {
  header.checksum = 0;
  uint64_t hash = XXH3_64bits(&header, sizeof header);
  for (const std::string_view bytes : {compressed, last})
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  return static_cast<uint32_t>(hash);
}

void keep(std::string& last, const std::string& bytes) {
  last = bytes.size() <= kLargestKept ? bytes : "";
}

template <size_t... kIndices>
std::array<Entry, kTypes> one_of_each_type(std::index_sequence<kIndices...> /*indices*/) {
  return {Entry(std::in_place_index<kIndices>)...};
}

class JournalReader {
 public:
  explicit JournalReader(std::istream& journal) : journal_(journal) {}

  /// The next entry, which lasts until the next call, or null at the end.
  Entry* next() {
    for (; journal_.peek() != EOF; journal_.seekg(++offset_)) {
      if (Entry* entry = read_frame()) return entry;
      is_damaged = true;
      journal_.clear();
    }
    return nullptr;
  }

  bool is_damaged = false;

 private:
  Entry* read_frame() {
    Header header;
    if (!journal_.read(reinterpret_cast<char*>(&header), sizeof header) || header.mark != kMark ||
        header.size > kLargestFrame || header.type >= kTypes)
      return nullptr;
    std::string compressed(header.size, '\0');
    std::string& last = last_[{header.writer, header.type}];
    if (!journal_.read(compressed.data(), header.size) ||
        checksum_of(header, compressed, last) != header.checksum)
      return nullptr;
    offset_ += sizeof header + header.size;

    const std::string bytes = decompress(compressed, last);
    keep(last, bytes);
    std::string_view rest = bytes;
    Entry& entry = entries_[header.type];
    std::visit([&](auto& record) { decode(record, rest); }, entry);
    return &entry;
  }

  std::istream& journal_;
  std::streamoff offset_ = 0;
  std::map<std::pair<uint64_t, uint32_t>, std::string> last_;
  std::array<Entry, kTypes> entries_ = one_of_each_type(std::make_index_sequence<kTypes>());
};

}  // namespace

std::string JournalWriter::frame(const Entry& entry) {
  if (const pid_t process = ::getpid(); std::exchange(process_, process) != process) {
    std::random_device random;
    id_ = uint64_t{random()} << 32 | random();
    last_by_type_.assign(kTypes, "");
  }
  std::string bytes;
  std::visit([&](const auto& record) { encode(record, bytes); }, entry);
  std::string& last = last_by_type_[entry.index()];
  const std::string compressed = compress(bytes, last);
  Header header{.size = static_cast<uint32_t>(compressed.size()),
                .writer = id_,
                .type = static_cast<uint32_t>(entry.index())};
  header.checksum = checksum_of(header, compressed, last);
  keep(last, bytes);

  std::string frame;
  encode(header, frame);
  return frame + compressed;
}

JournalTally read_journal(std::istream& journal, const std::function<void(Entry&)>& take) {
  JournalReader reader(journal);
  uint64_t entries = 0;
  for (Entry* entry = nullptr; (entry = reader.next()) != nullptr; ++entries) take(*entry);
  return {entries, reader.is_damaged};
}

}  // namespace warpglass::records
