#include "check/host/launch_claims.h"

#include <bit>
#include <bitset>

namespace warpglass::check {

void LaunchClaims::add(const exec::AllocationRef& allocation, AllocationHistory& history) {
  if (host_ == nullptr) return;
  const uint64_t on_host =
      is_host_visible(allocation->kind) ? allocation->address : host_->host_copy_of(*allocation);
  if (on_host != 0) buffers_.emplace_back(*host_, allocation, history, on_host);
}

void LaunchClaims::post_flag(const exec::Allocation& allocation) {
  if (host_ != nullptr && is_host_visible(allocation.kind) &&
      !std::exchange(has_posted_flag_, true))
    host_->learn(order_.after());
}

void LaunchClaims::release(const exec::Allocation& allocation, const VectorClock& released) {
  if (host_ == nullptr || !is_host_visible(allocation.kind)) return;
  post_flag(allocation);
  released_.join(released);
  host_->learn(order_.timeline().resolve(released_));
}

void LaunchClaims::claim(const Buffer& buffer) {
  struct Share {
    SiteId site;
    Host::PageMask bytes;
  };
  const exec::Allocation& allocation = *buffer.allocation;
  std::map<SiteId, std::shared_ptr<const Host::Claim>> claims;
  std::vector<Share> shares;
  const auto [start, end] = buffer.history.take_used_range();
  for (uint64_t page = start & -kPageBytes; page < end; page += kPageBytes) {
    for (uint64_t address = std::max(page, start); address < std::min(page + kPageBytes, end);
         address += kLineBytes) {
      const Line* line = buffer.history.find(buffer.history.index_of(address));
      for (const Record& record : line != nullptr ? line->all() : std::span<Record>()) {
        const Semantics& semantics = sites_[record.site].semantics;
        // Even a flag with no fence tells the host that the kernel has done reading.
        if (!order_.work().holds(record.block) || semantics.is_flag ||
            (has_posted_flag_ && !semantics.writes()))
          continue;
        auto share = std::ranges::find(shares, SiteId{record.site}, &Share::site);
        if (share == shares.end()) share = shares.insert(share, {record.site, {}});
        share->bytes[(address - page) / kLineBytes] |=
            released_.is_empty() ? record.bytes : record.unknown_bytes(released_);
      }
    }
    for (const Share& share : shares) {
      const Site& site = sites_[share.site];
      std::shared_ptr<const Host::Claim>& claim = claims[share.site];
      if (!claim) {
        claim = std::make_shared<Host::Claim>(
            Host::Claim{order_.work().id,
                        site.semantics.writes(),
                        {site.place, site.action()},
                        is_host_visible(allocation.kind) ? buffer.allocation : nullptr,
                        order_.work().first_block});
      }
      if (share.bytes != Host::PageMask{} && page < allocation.address + allocation.size)
        claim_page(buffer, claim, page, share.bytes);
    }
    shares.clear();
  }
}

void LaunchClaims::claim_page(const Buffer& buffer, const std::shared_ptr<const Host::Claim>& claim,
                              uint64_t page, const Host::PageMask& bytes) {
  const uint64_t start = page - buffer.allocation->address + buffer.on_host;
  const uint64_t shift = start % kPageBytes;
  if (shift == 0) return host_->add(claim, start, bytes);
  // The host's copy is aligned otherwise, so the bytes fall on two of its pages.
  using Bits = std::bitset<kPageBytes>;
  const auto bits = std::bit_cast<Bits>(bytes);
  const auto add_part = [&](uint64_t host_page, const Bits& part) {
    if (part.any()) host_->add(claim, host_page, std::bit_cast<Host::PageMask>(part));
  };
  add_part(start - shift, bits << shift);
  add_part(start - shift + kPageBytes, bits >> (kPageBytes - shift));
}

void LaunchClaims::finish() {
  for (const Buffer& buffer : buffers_) claim(buffer);
  buffers_.clear();
}

}  // namespace warpglass::check
