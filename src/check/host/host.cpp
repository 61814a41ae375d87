#include "check/host/host.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <ranges>

#include "check/shadow.h"

namespace warpglass::check {
namespace {

/// A signal handler has no other way to find it.
std::atomic<Host*> host_of_process = nullptr;
thread_local unsigned truces_of_thread = 0;
/// Another thread may have lifted a guard between a trap and its handling, so the access is
/// retried.
thread_local std::pair<uint64_t, uint64_t> retried;

uint64_t page_of(uint64_t address) { return address & -kPageBytes; }

void add_bytes(Host::PageMask& mask, uint64_t first, uint64_t end) {
  while (first < end) {
    const uint64_t count = std::min(end - first, kLineBytes - first % kLineBytes);
    mask[first / kLineBytes] |= mask_of_bytes(first % kLineBytes, count);
    first += count;
  }
}

bool is_full(const Host::PageMask& mask) {
  return std::ranges::all_of(mask, [](ByteMask bytes) { return bytes == ~ByteMask{0}; });
}

bool holds(const Host::PageMask* mask, uint64_t offset) {
  return mask == nullptr || ((*mask)[offset / kLineBytes] >> offset % kLineBytes & 1) != 0;
}

/// Changes the protection of neighbouring pages with one call.
class Protector {
 public:
  Protector() = default;
  Protector(const Protector&) = delete;
  ~Protector() { flush(); }

  void set(uint64_t page, int protection) {
    if (page != end_ || protection != protection_) {
      flush();
      start_ = page;
      protection_ = protection;
    }
    end_ = page + kPageBytes;
  }

 private:
  void flush() const {
    if (start_ != end_) ::mprotect(reinterpret_cast<void*>(start_), end_ - start_, protection_);
  }

  uint64_t start_ = 0;
  uint64_t end_ = 0;
  int protection_ = 0;
};

}  // namespace

uint64_t Host::Use::first_held(uint64_t first, uint64_t end) const {
  while (first < end && !holds(bytes.get(), first)) ++first;
  return first;
}

bool Host::Use::holds_all(uint64_t first, uint64_t end) const {
  return std::ranges::all_of(std::views::iota(first, end),
                             [&](uint64_t offset) { return holds(bytes.get(), offset); });
}

bool Host::Page::is_written() const {
  return std::ranges::any_of(uses, [](const Use& use) { return use.claim->writes; });
}

Host::Host() { host_of_process = this; }

Host* Host::of_process() { return host_of_process; }

void Host::set_host_copy(const exec::Allocation& allocation, uint64_t address) {
  const std::lock_guard lock(mutex_);
  host_copies_.erase(allocation.id);
  if (address != 0) host_copies_.emplace(allocation.id, address);
}

uint64_t Host::host_copy_of(const exec::Allocation& allocation) const {
  const std::lock_guard lock(mutex_);
  const auto found = host_copies_.find(allocation.id);
  return found != host_copies_.end() ? found->second : 0;
}

Host::Truce::Truce(Host& host, uint64_t start, uint64_t bytes)
    : host_(host), count_of_thread_(truces_of_thread) {
  const std::lock_guard lock(host_.mutex_);
  host_.stop_watching();
  ++count_of_thread_;
  range_ = host_.truces_.emplace(host_.truces_.end(), page_of(start), start + bytes);
  host_.compare_with_copies(range_->first, range_->second);
  host_.guard(range_->first, range_->second);
}

Host::Truce::~Truce() {
  const std::lock_guard lock(host_.mutex_);
  const auto [start, end] = *range_;
  host_.truces_.erase(range_);
  host_.guard(start, end);
  --count_of_thread_;
}

void Host::report_to(Findings::Sink sink) {
  const std::lock_guard lock(mutex_);
  if (!findings_) findings_.emplace(std::move(sink));
}

void Host::forget_findings() {
  const std::lock_guard lock(mutex_);
  if (findings_) findings_->forget();
}

Precedence Host::knowledge() const {
  const std::lock_guard lock(mutex_);
  return knowledge_;
}

void Host::learn(const Precedence& precedence) {
  const std::lock_guard lock(mutex_);
  stop_watching();
  knowledge_.add(precedence);
  std::erase_if(notices_, [&](const Notice& notice) { return knowledge_.includes(notice.work); });
  // Which of a launch's claims a flag has released is no longer known, so it counts for them all.
  const auto is_over = [&](const auto& claim) {
    return knowledge_.includes(claim.work) ||
           precedence.released().time_of({claim.first_block, Channel::Work, 0}) != 0;
  };
  const auto has_ended = [&](const Use& use) { return is_over(*use.claim); };
  for (auto stream = claimed_.begin(); stream != claimed_.end();) {
    std::deque<Extent>& extents = stream->second;
    for (; !extents.empty() && is_over(extents.front()); extents.pop_front()) {
      const auto [work, first_block, start, end] = extents.front();
      compare_with_copies(start, end);
      // The claims hold the memory, so they go only after its guards.
      std::vector<Use> ended;
      for (auto page = pages_.lower_bound(start); page != pages_.end() && page->first < end;
           ++page) {
        std::vector<Use>& uses = page->second.uses;
        const auto rest = std::ranges::stable_partition(uses, std::not_fn(has_ended));
        std::ranges::move(rest, std::back_inserter(ended));
        uses.erase(rest.begin(), rest.end());
      }
      if (!ended.empty()) guard(start, end);
    }
    stream = extents.empty() ? claimed_.erase(stream) : std::next(stream);
  }
}

void Host::add(const std::shared_ptr<const Claim>& claim, uint64_t page, const PageMask& bytes) {
  const std::lock_guard lock(mutex_);
  if (has_left_ || knowledge_.includes(claim->work)) return;
  std::vector<Use>& uses = pages_[page].uses;
  Use use{claim, is_full(bytes) ? nullptr : std::make_unique<PageMask>(bytes)};
  std::erase_if(uses, [&](const Use& earlier) {
    return earlier.claim->work.stream == claim->work.stream &&
           (claim->writes || !earlier.claim->writes) &&
           (!use.bytes || (earlier.bytes && *earlier.bytes == bytes));
  });
  uses.push_back(std::move(use));

  std::deque<Extent>& extents = claimed_[claim->work.stream];
  Extent* last = extents.empty() ? nullptr : &extents.back();
  if (last != nullptr && last->work.number == claim->work.number && last->start <= page &&
      page <= last->end) {
    last->end = std::max(last->end, page + kPageBytes);
  } else {
    extents.push_back({claim->work, claim->first_block, page, page + kPageBytes});
  }
}

void Host::add(const std::shared_ptr<const Claim>& claim, const Box& box) {
  uint64_t page = page_of(box.address);
  PageMask bytes{};
  box.for_each_row([&](uint64_t start, uint64_t size) {
    for (const uint64_t end = start + size; start < end; start = page + kPageBytes) {
      if (page_of(start) != page)
        add(claim, std::exchange(page, page_of(start)), std::exchange(bytes, {}));
      add_bytes(bytes, start - page, std::min(end - page, kPageBytes));
    }
  });
  add(claim, page, bytes);
}

Host::Guard Host::guard_for(uint64_t address, const Page& page) {
  if (page.uses.empty()) return Guard::None;
  PageMask written{};
  const exec::Allocation* allocation = page.uses.front().claim->allocation.get();
  const bool is_own = allocation != nullptr && has_own_pages(*allocation);
  if (is_own) add_bytes(written, allocation->address + allocation->size - address, kPageBytes);
  PageMask used = written;
  for (const Use& use : page.uses) {
    for (size_t line = 0; line < used.size(); ++line) {
      const ByteMask bytes = use.bytes ? (*use.bytes)[line] : ~ByteMask{0};
      used[line] |= bytes;
      if (use.claim->writes) written[line] |= bytes;
    }
  }
  if (is_full(written)) return Guard::AgainstAll;
  // Other memory that is only read may have a protection of its own, which is not known.
  return is_own && is_full(used) ? Guard::AgainstWrites : Guard::None;
}

bool Host::is_watched(uint64_t address, const Page& page) const {
  const auto is_under = [&](const auto& truce) {
    return truce.first <= address && address < truce.second;
  };
  const auto is_visited = [&](const Use& use) {
    return std::ranges::any_of(
        visitors_, [&](const Precedence* known) { return known->includes(use.claim->work); });
  };
  return !page.uses.empty() && !has_given_way_ && std::ranges::none_of(truces_, is_under) &&
         std::ranges::none_of(page.uses, is_visited);
}

void Host::lift_guards() {
  Protector protector;
  for (auto& [address, page] : pages_) {
    if (std::exchange(page.guard, Guard::None) != Guard::None)
      protector.set(address, PROT_READ | PROT_WRITE);
  }
}

void Host::guard(uint64_t start, uint64_t end) {
  const auto first = pages_.lower_bound(start);
  const auto last = pages_.lower_bound(end);
  if (first == last) return;
  std::optional<bool> can_trap;
  {
    Protector protector;
    for (auto& [address, page] : std::ranges::subrange(first, last)) {
      Guard wanted = is_watched(address, page) ? guard_for(address, page) : Guard::None;
      if (wanted != Guard::None && !can_trap) can_trap = catch_traps(on_trap);
      if (can_trap == false) wanted = Guard::None;
      if (std::exchange(page.guard, wanted) == wanted) continue;
      protector.set(address, wanted == Guard::None            ? PROT_READ | PROT_WRITE
                             : wanted == Guard::AgainstWrites ? PROT_READ
                                                              : PROT_NONE);
    }
  }
  for (auto entry = first; entry != last;) {
    auto& [address, page] = *entry;
    if (page.guard != Guard::None || !is_watched(address, page)) {
      page.copy = nullptr;
    } else if (!page.copy && is_mapped(address)) {
      page.copy = std::make_unique_for_overwrite<PageCopy>();
      read_page(address, *page.copy);
    }
    if (page.copy || (page.guard == Guard::AgainstWrites && page.is_written())) {
      partly_guarded_.insert(address);
    } else {
      partly_guarded_.erase(address);
    }
    entry = page.uses.empty() ? pages_.erase(entry) : std::next(entry);
  }
}

void Host::compare_with_copies(uint64_t start, uint64_t end) {
  for (auto& [address, page] :
       std::ranges::subrange(pages_.lower_bound(start), pages_.lower_bound(end))) {
    if (!page.copy || !is_mapped(address)) continue;
    PageCopy now;
    read_page(address, now);
    if (now == *page.copy) continue;
    for (const Use& use : page.uses) {
      for (uint64_t offset = 0; offset < kPageBytes; ++offset) {
        if ((*page.copy)[offset] == now[offset] || !holds(use.bytes.get(), offset)) continue;
        report(*use.claim, address + offset, std::nullopt);
        break;
      }
    }
    *page.copy = now;
  }
}

bool Host::on_trap(const Trap& trap) { return of_process()->handle(trap); }

bool Host::handle(const Trap& trap) {
  const std::lock_guard lock(mutex_);
  const auto found = pages_.find(page_of(trap.address));
  if (found == pages_.end() || found->second.guard == Guard::None) {
    const std::pair attempt(trap.address, watches_begun());
    const bool is_retry = std::exchange(retried, attempt) == attempt;
    if (is_retry) retried = {};
    return !is_retry;
  }
  retried = {};
  const uint64_t offset = trap.address % kPageBytes;
  const Use* rival = rival_of(found->second, offset, offset + 1, trap.writes);
  if (rival != nullptr && truces_of_thread == 0 && !trap.is_in_simulator())
    report(*rival->claim, trap.address, event_of(trap));
  end_claims_on(found->first);
  return true;
}

Event Host::event_of(const Trap& trap) {
  return {{.host_calls = trap.calls()}, trap.writes ? "host's write" : "host's read"};
}

void Host::end_claims_on(uint64_t page) {
  // The claims hold the memory, so they go only after its guards.
  const std::vector<Use> ended = std::exchange(pages_.at(page).uses, {});
  guard(page, page + kPageBytes);
}

void Host::report(const Claim& claim, uint64_t address, std::optional<Event> access) {
  if (!findings_) return;
  const std::string place = claim.allocation
                                ? fmt::format("byte {} of {}", address - claim.allocation->address,
                                              describe(*claim.allocation))
                                : fmt::format("{:#x}", address);
  Finding finding{
      .kind = Kind::Race,
      .event = access.value_or(claim.event),
      .message = fmt::format("the {} at {} races with {} that the host has not waited for",
                             access ? access->action : "host's write", place,
                             with_article(claim.event.action)),
      .advice = "wait for the work first, with cudaStreamSynchronize or an event",
      .allocation = claim.allocation};
  if (access) finding.other = claim.event;
  findings_->add(std::move(finding));
  findings_->flush();
}

void Host::leave() {
  const std::lock_guard lock(mutex_);
  stop_watching();
  has_left_ = true;
  std::vector<Use> ended;
  for (auto& [address, page] : pages_) {
    // The stack and the heap have by now been put to other uses.
    const exec::AllocationRef& allocation = page.uses.front().claim->allocation;
    if (allocation && has_own_pages(*allocation))
      compare_with_copies(address, address + kPageBytes);
    std::ranges::move(page.uses, std::back_inserter(ended));
    page.uses.clear();
  }
  guard(0, UINT64_MAX);
  claimed_.clear();
  if (findings_) findings_->flush_repeats();
}

}  // namespace warpglass::check
