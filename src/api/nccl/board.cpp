#include "api/nccl/board.h"

#include <bit>
#include <span>

#include "support/error.h"

namespace warpglass::api::nccl {
namespace {

constexpr uint64_t kPageBytes = 4096;

/// By the token of the file.
std::map<uint64_t, std::weak_ptr<Board>>& boards() {
  static auto& all = *new std::map<uint64_t, std::weak_ptr<Board>>;
  return all;
}

std::shared_ptr<Board> add_board(SharedFile file) {
  std::erase_if(boards(), [](const auto& entry) { return entry.second.expired(); });
  auto board = std::make_shared<Board>(std::move(file));
  boards()[board->file().name().token] = board;
  return board;
}

}  // namespace

std::shared_ptr<Board> Board::create() { return add_board(SharedFile::create(sizeof(Layout))); }

std::shared_ptr<Board> Board::open(const SharedFile::Name& name) {
  if (auto known = boards()[name.token].lock()) return known;
  std::optional<SharedFile> file = SharedFile::open(name);
  return file ? add_board(std::move(*file)) : nullptr;
}

Board::Board(SharedFile file)
    : file_(std::move(file)),
      layout_(std::static_pointer_cast<Layout>(file_.map(sizeof(Layout)))) {}

Parcel& Board::take_parcel(int rank, uint64_t bytes, int readers) const {
  Seat& own = seat(rank);
  for (size_t index = 0; index < own.parcels.size(); ++index) {
    Parcel& parcel = own.parcels[index];
    uint64_t expected = Parcel::kFree;
    if (!parcel.key.compare_exchange_strong(expected, Parcel::kBeingWritten)) continue;
    size_t used = own.parcels_used;
    while (used <= index && !own.parcels_used.compare_exchange_weak(used, index + 1)) {
    }
    parcel.readers = readers;
    if (bytes > parcel.room) {
      file_.discard(parcel.offset, parcel.room);
      parcel.room = std::bit_ceil(std::max(bytes, kPageBytes));
      parcel.offset =
          round_up(sizeof(Layout), kPageBytes) + layout_->bytes_taken.fetch_add(parcel.room);
    }
    return parcel;
  }
  fail<Unsupported>("a rank cannot have more than {} calls of NCCL under way at once",
                    own.parcels.size());
}

Parcel* Board::find(int rank, uint64_t key) const {
  for (Parcel& parcel : std::span(seat(rank).parcels).first(seat(rank).parcels_used)) {
    if (parcel.key == key) return &parcel;
  }
  return nullptr;
}

void Board::finish_reading(Parcel& parcel) {
  if (--parcel.readers == 0) parcel.key = Parcel::kFree;
}

}  // namespace warpglass::api::nccl
