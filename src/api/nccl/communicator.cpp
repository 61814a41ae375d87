// Making communicators, asking about them and ending them.

#include "api/nccl/communicator.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "api/cuda/memory/buffer.h"
#include "api/entry/binding.h"
#include "api/entry/libraries.h"
#include "api/nccl/group.h"
#include "api/nccl/open_groups.h"
#include "support/among.h"

namespace warpglass::api::nccl {
namespace {

constexpr int kVersion = 22809;
constexpr int kNoColour = -1;
constexpr uint64_t kIdMark = 0x6c63'636e'6567'7277;
constexpr size_t kIdBytes = 128;

struct UniqueId {
  uint64_t mark = kIdMark;
  SharedFile::Name board;
  std::array<char, kIdBytes - sizeof(uint64_t) - sizeof(SharedFile::Name)> unused{};
};
static_assert(sizeof(UniqueId) == kIdBytes);

std::atomic<const char*> last_message = "";

/// The boards of the ids that this process has made, until it has seen all their ranks join.
std::vector<std::shared_ptr<Board>>& offered_boards() {
  static auto& boards = *new std::vector<std::shared_ptr<Board>>;
  return boards;
}

[[noreturn]] void abandon(Communicator& communicator, Status status, const std::string& why) {
  if (communicator.board) communicator.seat().state = Seat::State::Failed;
  communicator.status = status;
  refuse_with(status, why);
}

[[noreturn]] void abandon_contested(Communicator& communicator, int rank) {
  abandon(communicator, InvalidUsage,
          fmt::format("two callers claim rank {} of one communicator", rank));
}

void take_seat(Communicator& communicator, const SharedFile::Name& name) {
  std::shared_ptr<Board> board = Board::open(name);
  if (board == nullptr)
    abandon(communicator, SystemError,
            "the process that made a communicator's id has ended, or has finished with it");
  Seat& seat = board->seat(communicator.rank);
  Seat::State empty = Seat::State::Empty;
  if (!seat.state.compare_exchange_strong(empty, Seat::State::Joining)) {
    seat.is_contested = true;
    abandon_contested(communicator, communicator.rank);
  }
  seat.process = ::getpid();
  seat.ranks = communicator.ranks;
  seat.device = communicator.device;
  seat.state = Seat::State::Present;
  const OnDevice own(communicator.device);
  the_device().on_fault([held = std::weak_ptr(board), rank = communicator.rank] {
    if (const auto live = held.lock()) live->seat(rank).state = Seat::State::Failed;
  });
  communicator.board = std::move(board);
}

bool have_all_joined(Communicator& communicator, Vigil& vigil) {
  std::vector<int> awaited;
  std::map<unsigned, int> rank_on_device;
  for (int rank = 0; rank < communicator.ranks; ++rank) {
    const Seat& seat = communicator.board->seat(rank);
    if (seat.is_contested) abandon_contested(communicator, rank);
    if (is_among(seat.state.load(), Seat::State::Empty, Seat::State::Joining)) {
      awaited.push_back(rank);
    } else if (seat.ranks != communicator.ranks) {
      abandon(communicator, InvalidUsage,
              fmt::format("rank {} makes a communicator of {} ranks, and rank {} one of {}",
                          communicator.rank, communicator.ranks, rank, seat.ranks));
    } else if (const auto [first, is_new] = rank_on_device.emplace(seat.device, rank); !is_new) {
      abandon(communicator, InvalidUsage,
              fmt::format("ranks {} and {} are both on device {}; each needs its own (--devices)",
                          first->second, rank, seat.device));
    }
  }
  if (awaited.empty()) {
    std::erase(offered_boards(), communicator.board);
    return true;
  }
  if (!vigil.is_due()) return false;
  const std::string objection =
      vigil.objection(communicator, awaited, "the making of a communicator");
  if (!objection.empty()) abandon(communicator, RemoteError, objection);
  return false;
}

Setup join(Communicator** handle, const SharedFile::Name& board, int rank, int ranks,
           unsigned device) {
  const OnDevice makes_its_context(device);
  const auto made =
      std::make_shared<Communicator>(Communicator{.rank = rank, .ranks = ranks, .device = device});
  at(handle) = Communicators::add(made);
  return [made, board, vigil = Vigil()]() mutable {
    if (made->board == nullptr) take_seat(*made, board);
    return have_all_joined(*made, vigil);
  };
}

void get_unique_id(UniqueId* id) {
  require(id != nullptr);
  *id = {.board = offered_boards().emplace_back(Board::create())->file().name()};
}

/// A configuration only tunes NCCL's kernels, or allows its calls to return before they are done.
void create(Communicator** handle, int ranks, UniqueId id, int rank) {
  if (id.mark != kIdMark)
    refuse_with(InvalidArgument, "a communicator's id is not from ncclGetUniqueId");
  if (rank < 0 || rank >= ranks || ranks > kMostRanks)
    refuse_with(InvalidArgument,
                fmt::format("a communicator cannot have rank {} of {}", rank, ranks));
  add_setups({join(handle, id.board, rank, ranks, current_context().device)});
}

void create_from_ids(Communicator** handle, int ranks, int rank, int count, const UniqueId* ids) {
  require(count > 0);
  create(handle, ranks, at(ids), rank);
}

void create_all(Communicator** handles, int ranks, const int* ordinals) {
  require(handles != nullptr && ranks > 0 && ranks <= kMostRanks);
  UniqueId id;
  get_unique_id(&id);
  std::vector<Setup> setups;
  for (int rank = 0; rank < ranks; ++rank) {
    const unsigned device = device_index(ordinals != nullptr ? ordinals[rank] : rank);
    setups.push_back(join(&handles[rank], id.board, rank, ranks, device));
  }
  add_setups(std::move(setups));
}

/// Each rank offers a board, and each new communicator takes that of its first rank.
class Split {
 public:
  Split(std::shared_ptr<Communicator> parent, int colour, int key, Communicator** handle)
      : parent_(std::move(parent)),
        handle_(handle),
        colour_(colour),
        offered_(Board::create()),
        key_(key_of(Channel::Splits, 0, parent_->calls_made[{Channel::Splits, 0}]++)) {
    const Wish wish{colour, key, parent_->rank, offered_->file().name()};
    Parcel& parcel = parent_->board->take_parcel(parent_->rank, sizeof wish, parent_->ranks);
    parent_->board->file().write(parcel.offset, &wish, sizeof wish);
    parcel.key = key_;
  }

  bool operator()() {
    if (!join_ && !have_all_wished()) return false;
    if (!join_) choose();
    return join_();
  }

 private:
  struct Wish {
    int colour;
    int key;
    int rank;
    SharedFile::Name board;
  };

  std::vector<int> awaited() const {
    std::vector<int> ranks;
    for (int rank = 0; rank < parent_->ranks; ++rank) {
      if (parent_->board->find(rank, key_) == nullptr) ranks.push_back(rank);
    }
    return ranks;
  }

  bool have_all_wished() {
    const std::vector<int> ranks = awaited();
    if (ranks.empty() || !vigil_.is_due()) return ranks.empty();
    const std::string objection = vigil_.objection(*parent_, ranks, "ncclCommSplit");
    if (!objection.empty() && awaited() == ranks) abandon(*parent_, RemoteError, objection);
    return false;
  }

  void choose() {
    std::vector<Wish> members;
    for (int rank = 0; rank < parent_->ranks; ++rank) {
      Parcel& parcel = *parent_->board->find(rank, key_);
      Wish wish{};
      parent_->board->file().read(parcel.offset, &wish, sizeof wish);
      Board::finish_reading(parcel);
      if (wish.colour == colour_) members.push_back(wish);
    }
    std::ranges::stable_sort(members, {}, &Wish::key);
    const auto own = std::ranges::find(members, parent_->rank, &Wish::rank);
    join_ = colour_ == kNoColour
                ? Setup([] { return true; })
                : join(handle_, members.front().board, static_cast<int>(own - members.begin()),
                       static_cast<int>(members.size()), parent_->device);
  }

  std::shared_ptr<Communicator> parent_;
  Communicator** handle_;
  int colour_;
  std::shared_ptr<Board> offered_;
  uint64_t key_;
  Vigil vigil_;
  Setup join_;
};

void split(Communicator* parent, int colour, int key, Communicator** handle) {
  at(handle) = nullptr;
  require(colour >= kNoColour && Communicators::get(parent).board != nullptr);
  add_setups({Split(Communicators::share(parent), colour, key, handle)});
}

/// Returns the status of any call that has failed since it returned.
int wait_for_calls(Communicator* handle) {
  const auto communicator = Communicators::share(handle);
  communicator->last_caller = std::this_thread::get_id();
  the_device().synchronise(communicator->last);
  return communicator->status;
}

void finalise(Communicator* handle) {
  if (const int status = wait_for_calls(handle)) refuse_as_library(status);
}

void leave(Communicator* handle) {
  if (Communicators::get(handle).board) handle->seat().state = Seat::State::Left;
  handle->is_aborted = true;
  Communicators::remove(handle);
}

void destroy(Communicator* handle) {
  if (handle == nullptr) return;
  require_ended_group(Communicators::get(handle));
  const int status = wait_for_calls(handle);
  leave(handle);
  if (status != 0) refuse_as_library(status);
}

void abort(Communicator* handle) {
  if (handle != nullptr) leave(handle);
}

void get_status(Communicator* handle, int* status) {
  at(status) = Communicators::get(handle).status;
}
void get_count(Communicator* handle, int* ranks) { at(ranks) = Communicators::get(handle).ranks; }
void get_rank(Communicator* handle, int* rank) { at(rank) = Communicators::get(handle).rank; }
void get_version(int* version) { at(version) = kVersion; }

void get_device(Communicator* handle, int* ordinal) {
  at(ordinal) = ordinal_of_device(Communicators::get(handle).device);
}

/// It would only spare NCCL a copy.
void register_buffer(Communicator* handle, void* buffer, size_t /*bytes*/, void** registration) {
  Communicators::get(handle);
  at(registration) = buffer;
}

void deregister_buffer(Communicator* handle) { Communicators::get(handle); }

void allocate(CUdeviceptr* address, size_t bytes) {
  at(address) = 0;
  if (bytes > 0) *address = add_buffer(make_buffer(bytes, exec::MemoryKind::Device));
}

void release(CUdeviceptr address) {
  if (address == 0) return;
  require_freeable(address);
  const auto freed_after_work = take_buffer(address);
  synchronise_users_of(*freed_after_work->allocation);
}

const char* words_of(unsigned status) {
  constexpr std::array kWords{"no error",
                              "unhandled cuda error",
                              "unhandled system error",
                              "internal error",
                              "invalid argument",
                              "invalid usage",
                              "remote process exited or there was a network error",
                              "NCCL operation in progress"};
  return status < kWords.size() ? kWords[status] : "unknown result code";
}

const char* get_last_message() { return last_message; }

const Bindings kBindings{
    bind<get_version, Needs::Nothing>("ncclGetVersion"),
    bind<get_unique_id, Needs::Nothing>("ncclGetUniqueId"),
    bind<create>("ncclCommInitRank", "ncclCommInitRankConfig"),
    bind<create_from_ids>("ncclCommInitRankScalable"),
    bind<create_all, Needs::Driver>("ncclCommInitAll"),
    bind<split, Needs::Driver>("ncclCommSplit"),
    bind<finalise, Needs::Driver>("ncclCommFinalize"),
    bind<destroy, Needs::Driver>("ncclCommDestroy"),
    bind<abort, Needs::Driver>("ncclCommAbort"),
    bind<get_status, Needs::Driver>("ncclCommGetAsyncError"),
    bind<get_count, Needs::Driver>("ncclCommCount"),
    bind<get_rank, Needs::Driver>("ncclCommUserRank"),
    bind<get_device, Needs::Driver>("ncclCommCuDevice"),
    bind<register_buffer, Needs::Driver>("ncclCommRegister"),
    bind<deregister_buffer, Needs::Driver>("ncclCommDeregister"),
    bind<allocate>("ncclMemAlloc"),
    bind<release>("ncclMemFree"),
    bind_unguarded(words_of, "ncclGetErrorString"),
    bind_unguarded(get_last_message, "ncclGetLastError"),
};

}  // namespace

void set_last_message(const std::string& message) {
  // Another thread may still be reading an earlier one.
  static auto& messages = *new std::set<std::string>;
  last_message = messages.insert(message).first->c_str();
}

void refuse_with(Status status, const std::string& why) {
  set_last_message(why);
  the_session().report_problem(device::Outcome::Failed, why);
  refuse_as_library(status);
}

}  // namespace warpglass::api::nccl
