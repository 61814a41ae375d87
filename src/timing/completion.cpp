#include "timing/completion.h"

#include <span>
#include <utility>

namespace warpglass::timing {
namespace {

/// A wave that never waits has its oldest groups joined, and no wait can tell so many apart.
constexpr size_t kMostGroups = 256;

Completion::Ref join(std::span<const Completion::Ref> parts) {
  if (parts.size() == 1) return parts.front();
  auto whole = std::make_shared<Completion>();
  for (const Completion::Ref& part : parts) {
    if (!part) continue;
    whole->add_part();
    part->end_part_of(whole);
  }
  whole->close();
  return whole;
}

}  // namespace

void Completion::end_part(Cycle moment, Stall cause) {
  if (moment > moment_) {
    moment_ = moment;
    cause_ = cause;
  }
  if (--outstanding_ != 0) return;
  for (const auto& tell : std::exchange(listeners_, {})) tell(*this);
}

void Completion::end_part_of(const Ref& whole, Cycle delay) {
  when_known([whole, delay](const Completion& part) {
    whole->end_part(part.moment() + delay, part.cause());
  });
}

void Completion::when_known(std::function<void(const Completion&)> tell) {
  if (is_known()) return tell(*this);
  listeners_.push_back(std::move(tell));
}

const Completion::Ref& Groups::open() {
  if (!open_) open_ = std::make_shared<Completion>();
  return open_;
}

void Groups::commit() {
  if (open_) open_->close();
  committed_.push_back(std::exchange(open_, nullptr));
  if (committed_.size() <= kMostGroups) return;
  Completion::Ref oldest = take_older(kMostGroups / 2);
  committed_.insert(committed_.begin(), std::move(oldest));
}

Completion::Ref Groups::everything() {
  std::vector<Completion::Ref> parts = committed_;
  parts.push_back(open());
  // The open group goes on as a new one, of which the work so far is a part.
  std::exchange(open_, nullptr)->close();
  open()->add_part();
  parts.back()->end_part_of(open_);
  return join(parts);
}

Completion::Ref Groups::take_older(size_t groups_left) {
  if (committed_.size() <= groups_left) return nullptr;
  const auto end = committed_.end() - static_cast<ptrdiff_t>(groups_left);
  Completion::Ref older = join({committed_.begin(), end});
  committed_.erase(committed_.begin(), end);
  return older;
}

}  // namespace warpglass::timing
