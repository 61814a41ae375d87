// Each kernel is two programs, which differ only where they test BUG. A comment "finds KIND" marks
// the line that the first must be reported on; a race has two. opencl_host.cpp runs 128 work-items
// in groups of 64. `in` counts from 1, `out` is zeroed, `fresh` is unwritten, `a` and `b` hold 64.

#define TWINS(name) \
  kernel void name(global int* in, global int* out, global int* fresh, local int* a, local int* b)
#define ITEM get_global_id(0)
#define MINE get_local_id(0)

TWINS(global_one_past) {
  out[ITEM + BUG] = 1;  // finds oob
}

TWINS(local_argument_into_the_next) {
  a[MINE + BUG] = 1;  // finds oob
}

TWINS(local_variable_beside_arguments) {
  local int tile[64];
  a[MINE] = 2;
  tile[MINE + BUG] = in[ITEM];  // finds oob
  barrier(CLK_LOCAL_MEM_FENCE);
  out[ITEM] = tile[63 - MINE / 2] + a[63 - MINE];
}

TWINS(private_one_past) {
  int own[8];
  for (int i = 0; i < 8; ++i) own[i] = in[i];
  out[ITEM] = own[in[6] + BUG];  // finds oob
}

TWINS(misaligned_vector) {
  if (ITEM == 0) *(global int4*)out = *(global int4*)(in + (BUG ? in[0] : 4));  // finds misaligned
}

TWINS(global_accumulator) {
  if (!BUG) fresh[ITEM] = 0;
  fresh[ITEM] += in[ITEM];  // finds uninit
}

TWINS(local_half_written) {
  if (!BUG || MINE < 32) a[MINE] = in[ITEM];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[ITEM] = a[63 - MINE] * 3;  // finds uninit
}

TWINS(missing_barrier) {
  a[MINE] = in[ITEM];  // finds race
  if (!BUG) barrier(CLK_LOCAL_MEM_FENCE);
  out[ITEM] = a[63 - MINE];  // finds race
}

TWINS(increment_between_groups) {
  if (MINE != 0) return;
  if (BUG) *out += in[ITEM];  // finds race
  if (!BUG) atomic_add(out, in[ITEM]);
}

TWINS(plain_read_of_an_atomic) {
  if (MINE == 0) *a = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(a);  // finds race
  if (!BUG) barrier(CLK_LOCAL_MEM_FENCE);
  out[ITEM] = *a;  // finds race
}

TWINS(divergent_barrier) {
  if (!BUG || MINE < 32) barrier(CLK_LOCAL_MEM_FENCE);  // finds barrier
  out[ITEM] = in[ITEM];
}

TWINS(barrier_fences_only_local_memory) {
  out[ITEM] = in[ITEM];  // finds race
  barrier(BUG ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE);
  fresh[ITEM] = out[ITEM ^ 63];  // finds race
}

TWINS(barrier_fences_only_global_memory) {
  a[MINE] = in[ITEM];  // finds race
  barrier(CLK_GLOBAL_MEM_FENCE | (BUG ? 0 : CLK_LOCAL_MEM_FENCE));
  out[ITEM] = a[63 - MINE];  // finds race
}

TWINS(copy_not_waited_for) {
  event_t copied = async_work_group_copy(a, in, 64, 0);  // finds race
  if (!BUG) wait_group_events(1, &copied);
  out[ITEM] = a[MINE];  // finds race
}

TWINS(other_copy_waited_for) {
  event_t first = async_work_group_copy(a, in, 64, 0);
  event_t second = async_work_group_copy(b, in + 64, 64, 0);  // finds race
  wait_group_events(1, BUG ? &first : &second);
  out[ITEM] = b[MINE];  // finds race
  wait_group_events(1, BUG ? &second : &first);
}

TWINS(barrier_in_place_of_a_wait) {
  event_t copied = async_work_group_copy(a, in, 64, 0);  // finds race
  async_work_group_copy(b, in + 64, 32, copied);
  if (BUG) barrier(CLK_LOCAL_MEM_FENCE);
  if (!BUG) wait_group_events(1, &copied);
  out[ITEM] = b[MINE / 2] + a[MINE];  // finds race
}

TWINS(source_of_a_copy_reused) {
  for (int round = 0; round < 2; ++round) {
    a[MINE] = round;  // finds race
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copied = async_work_group_copy(out + 64 * get_group_id(0), a, 64, 0);  // finds race
    if (BUG && round == 0) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!BUG || round == 1) wait_group_events(1, &copied);
  }
}

TWINS(kernel_ends_before_its_copy) {
  a[MINE] = 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  event_t copied = async_work_group_copy(out + 64 * get_group_id(0), a, 64, 0);  // finds race
  if (!BUG) wait_group_events(1, &copied);
}
