// The functions that the rows of instruction_table.inc name.

#include "ptx/effects.h"

#include <algorithm>
#include <cstdio>
#include <initializer_list>
#include <utility>

#include "ptx/instruction.h"

#pragma GCC diagnostic error "-Wmissing-field-initializers"

namespace warpglass::ptx {
namespace {

constexpr std::optional<uint8_t> kNoOperand;

template <class Value>
Value choose(const Mnemonic& form, Value otherwise,
             std::initializer_list<std::pair<std::string_view, Value>> choices) {
  for (const auto& [modifier, value] : choices) {
    if (form.has(modifier)) return value;
  }
  return otherwise;
}

bool has_prefix(const Mnemonic& form, std::string_view prefix) {
  return std::ranges::any_of(form.modifiers,
                             [&](const std::string& each) { return each.starts_with(prefix); });
}

Order order_of(const Mnemonic& form, Order otherwise) {
  return choose(form, otherwise,
                {{"volatile", Order::Volatile},
                 {"relaxed", Order::Relaxed},
                 {"acquire", Order::Acquire},
                 {"release", Order::Release},
                 {"acq_rel", Order::AcquireRelease},
                 {"sc", Order::Sequential}});
}

Scope scope_of(const Mnemonic& form, Scope otherwise) {
  return choose(form, otherwise,
                {{"cta", Scope::Block},
                 {"cluster", Scope::Cluster},
                 {"gpu", Scope::Device},
                 {"gl", Scope::Device},
                 {"sys", Scope::System}});
}

Update update_of(const Mnemonic& form) {
  return choose(form, Update::None,
                {{"add", Update::Add},
                 {"inc", Update::Wrap},
                 {"dec", Update::Wrap},
                 {"min", Update::MinMax},
                 {"max", Update::MinMax},
                 {"and", Update::Bitwise},
                 {"or", Update::Bitwise},
                 {"xor", Update::Bitwise},
                 {"exch", Update::Exchange},
                 {"cas", Update::CompareAndSwap}});
}

std::optional<MatrixShape> shape_of(const Mnemonic& form) {
  for (const std::string& modifier : form.modifiers) {
    MatrixShape shape{0, 0, 0, has_prefix(form, "sp")};
    // NOLINTNEXTLINE(bugprone-unchecked-*): three digits cannot overflow.
    if (std::sscanf(modifier.c_str(), "m%3hun%3huk%3hu", &shape.m, &shape.n, &shape.k) == 3)
      return shape;
  }
  return std::nullopt;
}

/// A form that touches no memory and meets no other lane.
Effects local(Class kind, Role first_operand, Variation variation) {
  return {.kind = kind,
          .first_operand = first_operand,
          .variation = variation,
          .meeting = Meeting::None,
          .addresses = {kNoOperand, kNoOperand, kNoOperand},
          .order = Order::Weak,
          .scope = Scope::Device,
          .proxy = Proxy::Generic,
          .caching = Caching::Normal,
          .update = Update::None,
          .signal = Signal::None,
          .group = Group::None,
          .awaits_only_reads = false,
          .is_bulk = false,
          .is_tensor = false,
          .reaches_cluster = false,
          .arithmetic = {},
          .matrix = std::nullopt};
}

Effects without_result(Class kind) { return local(kind, Role::Read, Variation::Nothing); }

Effects meeting(Effects effects, Meeting lanes) {
  effects.meeting = lanes;
  return effects;
}

bool reaches_cluster(const Mnemonic& form) {
  return form.space == Space::Generic || form.has("shared::cluster");
}

Effects accessing(Effects effects, const Mnemonic& form, Addresses addresses, Order order) {
  effects.addresses = addresses;
  effects.reaches_cluster = reaches_cluster(form);
  effects.order = order_of(form, order);
  effects.scope = scope_of(form, Scope::Device);
  effects.caching =
      choose(form, Caching::Normal,
             {{"nc", Caching::ReadOnly}, {"cg", Caching::OnlyInL2}, {"cv", Caching::Never}});
  if (effects.kind == Class::Atomic || form.has("reduce")) effects.update = update_of(form);
  return effects;
}

/// `st.async` and `red.async` count their bytes on the mbarrier that their third operand names.
Effects counted_if_asynchronous(Effects effects, const Mnemonic& form) {
  if (!form.has("mbarrier::complete_tx::bytes")) return effects;
  effects.addresses.mbarrier = 2;
  effects.signal = Signal::CompleteBytes;
  return effects;
}

Effects computes(const Mnemonic& form) {
  using Part = Arithmetic::Part;
  Effects effects = local(Class::Compute, Role::Written, Variation::Nothing);
  effects.arithmetic = {
      .part = choose(form, Part::Low, {{"hi", Part::High}, {"wide", Part::Wide}}),
      .reads_carry = false,
      .writes_carry = form.has("cc"),
      .is_slow = false,
      .is_approximate = form.has("approx") || form.has("full"),
      .flushes = form.has("ftz"),
      .saturates = form.has("sat"),
      .rounds_to_integer = form.has("rni") || form.has("rzi") || form.has("rmi") || form.has("rpi"),
      .tests_equality = form.has("eq") || form.has("ne")};
  return effects;
}

Effects computes_slowly(const Mnemonic& form) {
  Effects effects = computes(form);
  effects.arithmetic.is_slow = true;
  return effects;
}

Effects adds_carry(const Mnemonic& form) {
  Effects effects = computes(form);
  effects.arithmetic.reads_carry = true;
  effects.variation = Variation::Lane;
  return effects;
}

Effects queries(const Mnemonic&) { return local(Class::Query, Role::Written, Variation::Nothing); }
Effects reads_stack_top(const Mnemonic& form) { return queries(form); }
Effects sets_stack_top(const Mnemonic&) { return without_result(Class::Query); }

Effects reads_active_lanes(const Mnemonic&) {
  return local(Class::Exchange, Role::Written, Variation::Nothing);
}

Effects gives_lanes_one_result(const Mnemonic& form) {
  return meeting(reads_active_lanes(form), Meeting::Members);
}

Effects gives_lanes_their_own(const Mnemonic& form) {
  return meeting(local(Class::Exchange, Role::Written, Variation::Lane),
                 form.has("aligned") ? Meeting::Aligned : Meeting::Members);
}

Variation variation_in(Space space) {
  switch (space) {
    case Space::Param:
    case Space::Const: return Variation::Constants;
    case Space::Global:
    case Space::Shared: return Variation::Memory;
    case Space::Generic:
    case Space::Local:
    case Space::Argument: break;
  }
  return Variation::Lane;
}

Effects loads(const Mnemonic& form) {
  return accessing(local(Class::Load, Role::Written, variation_in(form.space)), form,
                   {1, kNoOperand, kNoOperand}, Order::Weak);
}

Effects stores(const Mnemonic& form) {
  Effects effects =
      accessing(without_result(Class::Store), form, {kNoOperand, 0, kNoOperand}, Order::Weak);
  effects.is_bulk = form.has("bulk");
  return counted_if_asynchronous(effects, form);
}

/// `tensormap.replace` changes a field. `tensormap.cp_fenceproxy` copies a whole map and publishes
/// it.
Effects edits_tensor_map(const Mnemonic& form) {
  Effects effects = stores(form);
  effects.is_bulk = true;
  if (!form.has("cp_fenceproxy")) return effects;
  effects.addresses.read = 1;
  effects.proxy = Proxy::TensorMap;
  return meeting(effects, Meeting::Aligned);
}

Effects updates(const Mnemonic& form) {
  return accessing(local(Class::Atomic, Role::Written, Variation::Lane), form, {1, 1, kNoOperand},
                   Order::Unstated);
}

Effects reduces(const Mnemonic& form) {
  return counted_if_asynchronous(
      accessing(without_result(Class::Atomic), form, {0, 0, kNoOperand}, Order::Unstated), form);
}

Effects through_texture_unit(Effects effects) {
  effects.proxy = Proxy::Texture;
  if (effects.first_operand == Role::Written) effects.variation = Variation::Lane;
  return effects;
}

Effects reads_image(const Mnemonic& form) { return through_texture_unit(loads(form)); }
Effects writes_image(const Mnemonic& form) { return through_texture_unit(stores(form)); }
Effects updates_image(const Mnemonic& form) { return through_texture_unit(reduces(form)); }

Effects loads_matrix(const Mnemonic& form) {
  Effects effects = meeting(loads(form), Meeting::Aligned);
  effects.variation = Variation::Lane;
  effects.matrix = shape_of(form);
  return effects;
}

Effects stores_matrix(const Mnemonic& form) {
  Effects effects = meeting(stores(form), Meeting::Aligned);
  effects.matrix = shape_of(form);
  return effects;
}

Effects multiplies_matrices(const Mnemonic& form) {
  Effects effects =
      meeting(local(Class::Product, Role::Written, Variation::Lane), Meeting::Aligned);
  effects.arithmetic.is_slow = true;
  effects.matrix = shape_of(form);
  return effects;
}

Effects works_on_fragments(const Mnemonic& form) {
  if (form.has("load")) return loads_matrix(form);
  return form.has("store") ? stores_matrix(form) : multiplies_matrices(form);
}

std::optional<Effects> steers_group(const Mnemonic& form, Group group) {
  const Class kind = choose(form, Class::Hint,
                            {{"commit_group", Class::Commit},
                             {"wait_group", Class::AwaitGroup},
                             {"wait_all", Class::AwaitAll}});
  if (kind == Class::Hint) return std::nullopt;
  Effects effects = without_result(kind);
  effects.group = group;
  effects.awaits_only_reads = form.has("read");
  return effects;
}

/// A product reads shared memory through descriptors, which are no address operands.
Effects works_on_warpgroup(const Mnemonic& form) {
  if (const auto steering = steers_group(form, Group::Products))
    return meeting(*steering, Meeting::Aligned);
  const bool multiplies = form.has("mma_async");
  Effects effects = multiplies ? multiplies_matrices(form)
                               : meeting(without_result(Class::Hint), Meeting::Aligned);
  effects.group = Group::Products;
  if (!multiplies) return effects;
  effects.first_operand = Role::ReadAndWritten;
  effects.proxy = Proxy::Async;
  return effects;
}

Effects hints(const Mnemonic&) { return without_result(Class::Hint); }
Effects prefetches(const Mnemonic&) { return without_result(Class::Prefetch); }
Effects sleeps(const Mnemonic&) { return without_result(Class::Sleep); }
Effects branches(const Mnemonic&) { return without_result(Class::Branch); }
Effects leaves(const Mnemonic&) { return without_result(Class::Exit); }
Effects calls(const Mnemonic&) { return local(Class::Call, Role::Written, Variation::Lane); }

Effects orders_launches(const Mnemonic& form) {
  Effects effects = without_result(Class::Hint);
  effects.signal = form.has("wait") ? Signal::Wait : Signal::Arrive;
  effects.order = form.has("wait") ? Order::Acquire : Order::Weak;
  return effects;
}

/// The answer to `try_cancel` arrives in shared memory, as a copy would.
Effects cancels_cluster(const Mnemonic& form) {
  if (form.has("query_cancel")) return queries(form);
  Effects effects = accessing(without_result(Class::Store), form, {kNoOperand, 0, 1}, Order::Weak);
  effects.is_bulk = true;
  effects.reaches_cluster = true;
  effects.proxy = Proxy::Async;
  effects.signal = Signal::CompleteBytes;
  return effects;
}

Effects operates_on_mbarrier(const Mnemonic& form) {
  if (form.has("pending_count")) return computes(form);
  // An arrival may also say `.expect_tx`, so it comes first.
  const Signal signal = choose(form, Signal::None,
                               {{"arrive", Signal::Arrive},
                                {"arrive_drop", Signal::Arrive},
                                {"init", Signal::Initialise},
                                {"inval", Signal::Invalidate},
                                {"expect_tx", Signal::ExpectBytes},
                                {"complete_tx", Signal::CompleteBytes},
                                {"test_wait", Signal::Test},
                                {"try_wait", Signal::Wait}});
  const bool has_result =
      signal == Signal::Arrive || signal == Signal::Test || signal == Signal::Wait;
  Effects effects = has_result ? local(Class::Mbarrier, Role::Written, Variation::Nothing)
                               : without_result(Class::Mbarrier);
  effects.addresses.mbarrier = has_result ? 1 : 0;
  effects.reaches_cluster = reaches_cluster(form);
  effects.order = order_of(form, signal == Signal::Initialise ? Order::Weak : Order::Unstated);
  effects.scope = scope_of(form, Scope::Block);
  effects.signal = signal;
  return effects;
}

Effects copies(const Mnemonic& form) {
  const bool is_bulk = form.has("bulk");
  if (const auto steering = steers_group(form, is_bulk ? Group::BulkCopies : Group::Copies))
    return *steering;
  if (form.has("mbarrier")) {
    Effects effects = without_result(Class::Mbarrier);
    effects.addresses.mbarrier = 0;
    effects.order = Order::Unstated;
    effects.scope = Scope::Block;
    effects.signal = Signal::ArriveAfterCopies;
    return effects;
  }
  Effects effects = form.has("prefetch") ? prefetches(form)
                                         : accessing(without_result(Class::Copy), form,
                                                     {1, 0, kNoOperand}, Order::Weak);
  effects.is_bulk = is_bulk;
  effects.is_tensor = form.has("tensor");
  if (is_bulk) effects.proxy = Proxy::Async;
  if (effects.kind == Class::Prefetch) return effects;
  if (form.has("mbarrier::complete_tx::bytes")) {
    effects.addresses.mbarrier = effects.is_tensor ? 2 : 3;
    effects.signal = Signal::CompleteBytes;
  } else {
    effects.group = is_bulk ? Group::BulkCopies : Group::Copies;
  }
  return effects;
}

Effects fences(const Mnemonic& form) {
  Effects effects = without_result(Class::Fence);
  effects.order =
      order_of(form, form.opcode == Opcode::Membar ? Order::Sequential : Order::AcquireRelease);
  effects.scope = scope_of(form, Scope::Device);
  if (form.has("proxy")) {
    effects.proxy = has_prefix(form, "async")       ? Proxy::Async
                    : has_prefix(form, "tensormap") ? Proxy::TensorMap
                                                    : Proxy::Alias;
  }
  return effects;
}

Effects meets_at_barrier(const Mnemonic& form) {
  if (form.has("warp")) return meeting(without_result(Class::WarpBarrier), Meeting::Members);
  const bool spans_cluster = form.has("cluster");
  Effects effects = local(spans_cluster ? Class::ClusterBarrier : Class::BlockBarrier,
                          form.has("red") ? Role::Written : Role::Read, Variation::Nothing);
  const bool is_aligned = form.opcode == Opcode::Bar || form.has("aligned");
  effects.meeting = is_aligned ? Meeting::Aligned : Meeting::Members;
  effects.signal =
      choose(form, Signal::ArriveAndWait, {{"arrive", Signal::Arrive}, {"wait", Signal::Wait}});
  effects.scope = spans_cluster ? Scope::Cluster : Scope::Block;
  effects.order = order_of(form, effects.signal == Signal::Arrive ? Order::Release
                                 : effects.signal == Signal::Wait ? Order::Acquire
                                                                  : Order::AcquireRelease);
  return effects;
}

}  // namespace

Effects resolve_effects(const Mnemonic& mnemonic) {
  static constexpr std::array kRows = {
#define ROW(opcode, name, family, effects, ...) &(effects),
#include "ptx/instruction_table.inc"
#undef ROW
  };
  return kRows[static_cast<size_t>(mnemonic.opcode)](mnemonic);
}

}  // namespace warpglass::ptx
