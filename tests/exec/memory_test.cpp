#include <gmock/gmock.h>

#include <random>

#include "exec/movement/printf.h"
#include "exec/vector_path.h"
#include "tests/exec/harness.h"

namespace warpglass::exec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(Access, GathersAgreeWithTheHostForAnyStrideMaskAndVectorPath) {
  std::mt19937 random(1);
  for (const VectorPath path : {VectorPath::Portable, VectorPath::Avx2, VectorPath::Avx512}) {
    limit_vector_path(path);
    for (int trial = 0; trial < 24; ++trial) {
      const uint32_t stride = trial % 4;
      const uint32_t mask = trial % 3 == 0 ? random() : kAllLanes;
      KernelRun kernel(fmt::format(R"(
        shr.u32 %r1, {}, %tid_x; and.b32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 0; @%p1 exit;
        mad.wide.u32 %rd1, %tid_x, {}, %data; ld.v2.u32 {{%r2, %r3}}, [%rd1+128];
        sub.u32 %r2, %r2, %r3; st.global.u32 [%mine], %r2;)",
                                   mask, 8 * stride));
      const auto before = tabulate(256, [&](uint32_t) { return random(); });
      const auto expected = tabulate(256, [&](uint32_t i) {
        return i < 32 && has_lane(mask, i)
                   ? before[32 + 2 * stride * i] - before[33 + 2 * stride * i]
                   : before[i];
      });
      EXPECT_EQ(kernel.run(1, 32, before), expected);
    }
  }
}

TEST(Access, OneGenericInstructionReachesThreeSpaces) {
  KernelRun kernel(R"(
    .shared .u32 near; .local .u32 own;
    st.shared.u32 [near], 5; st.local.u32 [own], %tid_x;
    cvta.shared.u64 %rd1, near; cvta.local.u64 %rd2, own;
    setp.lt.u32 %p1, %tid_x, 8; setp.lt.u32 %p2, %tid_x, 16;
    selp.b64 %rd3, %rd2, %mine, %p2; selp.b64 %rd3, %rd1, %rd3, %p1;
    ld.u32 %r1, [%rd3]; st.u32 [%mine], %r1;)");
  EXPECT_EQ(kernel.run(1, 32, std::vector<uint32_t>(32, 9)), tabulate(32, [](uint32_t i) {
              return i < 8 ? 5 : i < 16 ? i : 9;
            }));
}

TEST(Access, AStorePastTheEndNamesTheThreadAndTheAllocation) {
  const auto fault = KernelRun("st.global.u32 [%mine+4], 1;").fault(3, 64);
  ASSERT_TRUE(fault);
  EXPECT_EQ(fault->kind, FaultKind::IllegalAddress);
  EXPECT_THAT(fault->what(), AllOf(HasSubstr("0 bytes past the end of a 768-byte allocation"),
                                   HasSubstr("block (2, 0, 0), thread (63, 0, 0)")));
}

TEST(Access, TheLowestFaultingBlockIsReportedWhateverTheThreads) {
  KernelRun kernel("setp.ge.u32 %p1, %block, 777; @%p1 st.global.u32 [%data+2], 1;");
  kernel.controls.threads = 4;
  const auto fault = kernel.fault(5000, 32);
  ASSERT_TRUE(fault);
  EXPECT_EQ(fault->kind, FaultKind::MisalignedAddress);
  EXPECT_THAT(fault->what(), HasSubstr("block (777, 0, 0)"));
}

TEST(Access, EverySpaceIsBounded) {
  for (const char* body :
       {".shared .u32 a[4]; st.shared.u32 [a+16], 1;",
        ".local .u32 a[4]; ld.local.u32 %r1, [a+16];", "ld.param.u32 %r1, [buffer+8];",
        "ld.u32 %r1, [0];", "ld.global.u32 %r1, [%data+-4];"}) {
    const auto fault = KernelRun(body).fault(1, 32);
    EXPECT_TRUE(fault && fault->kind == FaultKind::IllegalAddress) << body;
  }
}

TEST(Access, AtomicsAddUpAcrossThreads) {
  KernelRun kernel(
      "atom.global.add.f32 %f1, [%data], 0f3F800000; red.global.max.u32 [%data+4], %block;");
  kernel.controls.threads = 4;
  const auto words = kernel.run(500, 64);
  EXPECT_EQ(std::bit_cast<float>(words[0]), 32000.0F);
  EXPECT_EQ(words[1], 499);
}

TEST(Memory, AdjacentMappingsAreOneRangeAndAliasesShareBytes) {
  Memory memory(kGiB);
  const Bytes page = kMiB * 2;
  const DeviceAddress range = memory.reserve_range(page * 2, page);
  const auto physical = memory.create_physical(page);
  ASSERT_TRUE(memory.map(range, page, physical, Bytes(0)));
  EXPECT_EQ(memory.host_pointer(range, 2 * page.count()), nullptr);
  ASSERT_TRUE(memory.map(range + page.count(), page, physical, Bytes(0)));
  std::byte* const host = memory.host_pointer(range, 2 * page.count());
  host[3] = std::byte{42};
  EXPECT_EQ(*memory.host_pointer(range + page.count() + 3, 1), std::byte{42});
  EXPECT_FALSE(memory.release_range(range));
}

TEST(Memory, CapacityIsEnforcedAndFreedAddressesAreRemembered) {
  Memory memory(kMiB * 3);
  const DeviceAddress first = memory.allocate(kMiB * 2, MemoryKind::Device, "first")->address;
  EXPECT_FALSE(memory.allocate(kMiB * 2, MemoryKind::Device, "second"));
  EXPECT_TRUE(memory.free(first));
  EXPECT_NE(memory.allocate(kMiB * 2, MemoryKind::Device, "third")->address, first);
  EXPECT_THAT(memory.describe(first + 8), HasSubstr("was freed"));
}

TEST(Memory, RightsHideAnAllocationOrKeepItFromStores) {
  Memory memory(kGiB);
  const DeviceAddress address = memory.allocate(kKiB, MemoryKind::Device, "some")->address;
  memory.set_rights(address, Rights::None);
  EXPECT_FALSE(memory.find(address));
  EXPECT_EQ(memory.host_pointer(address, 1), nullptr);
  EXPECT_THAT(memory.describe(address), HasSubstr("no access rights"));
  memory.set_rights(address, Rights::Read);
  EXPECT_TRUE(memory.find(address));
  EXPECT_TRUE(memory.forbids_stores(address + 8, 1));
}

TEST(Memory, ASuspendedAllocationComesBackWhereItWas) {
  Memory memory(kGiB);
  const AllocationRef allocation = memory.allocate(kKiB, MemoryKind::Device, "some");
  memory.suspend(allocation->address);
  EXPECT_FALSE(memory.find(allocation->address));
  EXPECT_TRUE(memory.find_freed(allocation->address));
  memory.revive(allocation->address);
  EXPECT_EQ(memory.find(allocation->address), allocation);
  memory.suspend(allocation->address);
  EXPECT_TRUE(memory.free(allocation->address));
  EXPECT_EQ(memory.used(), Bytes(0));
}

TEST(Memory, GuardsBelongToOneAllocationAndHoldBytesOfTheirOwn) {
  Memory memory(kGiB);
  for (const MemoryKind kind : {MemoryKind::Device, MemoryKind::Heap, MemoryKind::Managed}) {
    const AllocationRef first = memory.allocate(Bytes(100), kind, "first");
    const AllocationRef second = memory.allocate(Bytes(100), kind, "second");
    const DeviceAddress lowest = second->address - second->guard;
    const DeviceAddress highest = first->address + first->padded_size + first->guard - 1;
    EXPECT_EQ(memory.find_beside(lowest), second);
    EXPECT_EQ(memory.find_beside(highest), first);
    EXPECT_FALSE(memory.find_beside(first->address));
    *memory.guard_bytes(*first, highest) = std::byte{1};
    EXPECT_EQ(*memory.guard_bytes(*second, lowest), std::byte{0});
    EXPECT_EQ(*memory.guard_bytes(*first, highest), std::byte{1});
  }
}

TEST(Printf, FormatsAsTheHostsDoes) {
  const std::array<uint64_t, 5> pack = {uint64_t{6} << 32 | 0xffffff85,
                                        std::bit_cast<uint64_t>(3.14159), ~0ULL, 1, 'x'};
  const auto read = [&](uint64_t offset, unsigned bytes) {
    uint64_t value = 0;
    std::memcpy(&value, reinterpret_cast<const char*>(pack.data()) + offset, bytes);
    return value;
  };
  const movement::Printed printed = movement::format_printf(
      "%+05d|%*.2f|%llx|%-5.2s|%c%%", {read, [](uint64_t) { return "text"; }});
  EXPECT_EQ(printed.text, "-0123|  3.14|ffffffffffffffff|te   |x%");
}

}  // namespace
}  // namespace warpglass::exec::testing
