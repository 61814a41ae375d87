// What the host does between two API calls to pages that no guard can cover, and its system calls.

#include <algorithm>
#include <ranges>

#include "check/host/api_call.h"
#include "check/host/host.h"

namespace warpglass::check {
namespace {

constexpr size_t kMostWatchedPages = 1024;
constexpr size_t kMostNotices = 64;
constexpr uint64_t kWidestAccess = 64;
/// How far beyond a string's end libc may read.
constexpr uint64_t kLongestOverread = 256;

bool overlap(exec::Range range, uint64_t address, uint64_t bytes) {
  return address - range.address < range.bytes || range.address - address < bytes;
}

}  // namespace

Host::Visit::Visit(Host& host, const WorkOrder& order) : host_(host), work_(order.id) {
  known_ = order.after;
  known_.add(order.id);
  const std::lock_guard lock(host_.mutex_);
  host_.stop_watching();
  // It may read what another has stored.
  if (!std::ranges::all_of(host_.notices_,
                           [&](const Notice& notice) { return known_.includes(notice.work); }))
    host_.take_notices();
  host_.visitors_.push_back(&known_);
  guard_own_work();
}

Host::Visit::~Visit() {
  const std::lock_guard lock(host_.mutex_);
  std::erase(host_.visitors_, &known_);
  guard_own_work();
}

void Host::Visit::guard_own_work() {
  for (const std::deque<Extent>& extents : host_.claimed_ | std::views::values) {
    for (const Extent& extent : extents) {
      if (!known_.includes(extent.work)) break;
      host_.compare_with_copies(extent.start, extent.end);
      host_.guard(extent.start, extent.end);
    }
  }
}

void Host::Visit::tell_host() { host_.learn(known_); }

void Host::Visit::expect_stores() {
  const std::lock_guard lock(host_.mutex_);
  if (host_.notices_.size() == kMostNotices) host_.take_notices();
  host_.notices_.push_back({work_, known_, {}});
}

void Host::Visit::post(std::span<const exec::Range> stores) {
  const std::lock_guard lock(host_.mutex_);
  const auto own = std::ranges::find_if(
      host_.notices_, [&](const Notice& notice) { return notice.work.number == work_.number; });
  if (own == host_.notices_.end()) return;
  own->stores.assign(stores.begin(), stores.end());
  if (stores.empty()) host_.notices_.erase(own);
}

void Host::take_notices() {
  if (notices_.empty()) return;
  Precedence told;
  for (const Notice& notice : std::exchange(notices_, {})) told.add(notice.known);
  learn(told);
}

void Host::stop_watching() {
  let_watch_lapse();
  if (!std::exchange(has_given_way_, false)) return;
  // The host may have written since, and rightly.
  for (const uint64_t page : partly_guarded_) pages_.at(page).copy = nullptr;
  take_notices();
  guard(0, UINT64_MAX);
}

void Host::enter_call() {
  const bool was_watched = end_watch();
  const std::lock_guard lock(mutex_);
  if (!was_watched) on_lapse();
  stop_watching();
}

bool Host::choose_pages(std::map<uint64_t, WatchedPage>& chosen) const {
  for (const uint64_t address : partly_guarded_ | std::views::take(kMostWatchedPages)) {
    const Page& page = pages_.at(address);
    const exec::AllocationRef& allocation = page.uses.front().claim->allocation;
    // Other memory that is only read may have a protection of its own, which is not known.
    if (page.is_written() || (allocation && has_own_pages(*allocation)))
      chosen[address] = {page.is_written(), page.guard == Guard::None};
  }
  for (const Notice& notice : notices_) {
    for (const auto [start, bytes] : notice.stores) {
      for (uint64_t address = start & -kPageBytes; address < start + bytes; address += kPageBytes) {
        const auto page = pages_.find(address);
        if ((page != pages_.end() && page->second.guard != Guard::None) ||
            chosen.size() > 2 * kMostWatchedPages)
          return false;
        chosen[address] = {.is_needed = true};
      }
    }
  }
  return true;
}

bool Host::leave_call() {
  const std::lock_guard lock(mutex_);
  stop_watching();
  if (pages_.empty() && notices_.empty()) return false;
  std::map<uint64_t, WatchedPage> chosen;
  const bool is_idle = truces_.empty() && visitors_.empty() && !ApiCall::is_in_progress();
  if (is_idle && !has_left_ && may_afford_watch() && choose_pages(chosen) && catch_traps(on_trap) &&
      begin_watch(*this, chosen))
    return true;
  take_notices();
  return false;
}

bool Host::is_noticed(uint64_t address, uint64_t bytes) const {
  return std::ranges::any_of(notices_, [&](const Notice& notice) {
    return std::ranges::any_of(notice.stores,
                               [&](exec::Range store) { return overlap(store, address, bytes); });
  });
}

const Host::Use* Host::rival_of(const Page& page, uint64_t first, uint64_t end, bool writes) {
  for (const Use& use : page.uses | std::views::reverse) {
    if ((writes || use.claim->writes) && use.first_held(first, end) < end) return &use;
  }
  return nullptr;
}

void Host::on_access(const Trap& trap) {
  const std::lock_guard lock(mutex_);
  const Trap::Width width = trap.width();
  const bool is_vector_read = width.is_vector && !trap.writes;
  if (is_noticed(trap.address, is_vector_read ? kWidestAccess : sizeof(uint64_t)))
    return let_watch_lapse();
  const auto found = pages_.find(trap.address & -kPageBytes);
  if (found == pages_.end()) return;

  const uint64_t offset = trap.address % kPageBytes;
  const uint64_t end = std::min(offset + width.least_bytes, kPageBytes);
  const Use* rival = rival_of(found->second, offset, end, trap.writes);
  if (is_vector_read) {
    // Vector code reads on past the data that it wants, and at a page's end starts before them.
    if (rival == nullptr) last_innocent_vector_ = trap.address;
    const bool may_start_early = offset >= kPageBytes - kLongestOverread && rival != nullptr &&
                                 !rival->holds_all(offset, kPageBytes);
    if (may_start_early || trap.address - last_innocent_vector_ <= kLongestOverread) return;
  }
  if (rival == nullptr) return;
  if (trap.is_in_simulator()) return;
  report(*rival->claim, found->first + rival->first_held(offset, end), event_of(trap));
  end_claims_on(found->first);
  let_watch_lapse();
}

void Host::on_system_call(const SystemCall& call, const Trap& where) {
  const std::lock_guard lock(mutex_);
  bool has_noticed = std::ranges::any_of(
      call.arguments, [&](uint64_t argument) { return is_noticed(argument, sizeof argument); });
  call.for_each_buffer([&](const SystemCall::Buffer& buffer) {
    has_noticed |= is_noticed(buffer.address, buffer.bytes);
  });
  if (has_noticed) return let_watch_lapse();
  call.for_each_buffer(
      [this, &where](const SystemCall::Buffer& buffer) { check_buffer(buffer, &where); });
}

bool Host::has_claims() const {
  const std::lock_guard lock(mutex_);
  return !pages_.empty();
}

void Host::on_failed_call(const SystemCall::Buffer& buffer) {
  let_watch_lapse();
  const std::lock_guard lock(mutex_);
  if (!has_given_way_) check_buffer(buffer, nullptr);
}

void Host::check_buffer(const SystemCall::Buffer& buffer, const Trap* where) {
  const uint64_t end = buffer.address + buffer.bytes;
  if (end <= buffer.address) return;
  const auto pages = std::ranges::subrange(pages_.lower_bound(buffer.address & -kPageBytes),
                                           pages_.lower_bound(end));
  std::vector<std::shared_ptr<const Claim>> reported;
  for (auto& [address, page] : pages) {
    const uint64_t first = std::max(address, buffer.address) - address;
    const uint64_t last = std::min(end - address, kPageBytes);
    const Use* rival = rival_of(page, first, last, buffer.is_written);
    if (rival == nullptr) continue;
    if (reported.empty()) {
      report(*rival->claim, address + rival->first_held(first, last),
             Event{{.host_calls = where != nullptr ? where->calls() : exec::current_call_stack()},
                   buffer.is_written ? "system call's write" : "system call's read"});
    }
    for (Use& use : std::exchange(page.uses, {})) reported.push_back(std::move(use.claim));
  }
  if (reported.empty()) return;
  // With the guards lifted, the call does what it would under `run`.
  guard(buffer.address & -kPageBytes, end);
  let_watch_lapse();
}

void Host::on_lapse() {
  const std::lock_guard lock(mutex_);
  if (notices_.empty()) return;
  has_given_way_ = true;
  lift_guards();
}

}  // namespace warpglass::check
