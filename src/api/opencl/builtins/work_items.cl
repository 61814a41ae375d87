// The driver puts the number of dimensions in %envreg3, and the offsets in the six after it.

// Unlike LLVM's intrinsics, this does not assume CUDA's limits on the grid.
#define SPECIAL(name) ({ uint value; __asm__("mov.u32 %0, %%" name ";" : "=r"(value)); value; })
#define BY_AXIS(axis, x, y, z, beyond) (axis == 0 ? (x) : axis == 1 ? (y) : axis == 2 ? (z) : beyond)
#define OFFSET(low, high) upsample(SPECIAL(high), SPECIAL(low))

BUILTIN uint get_work_dim(void) { return SPECIAL("envreg3"); }

BUILTIN size_t get_global_offset(uint axis) {
  return BY_AXIS(axis, OFFSET("envreg4", "envreg5"), OFFSET("envreg6", "envreg7"), OFFSET("envreg8", "envreg9"), 0);
}

BUILTIN size_t get_local_id(uint axis) {
  return (uint)BY_AXIS(axis, __nvvm_read_ptx_sreg_tid_x(), __nvvm_read_ptx_sreg_tid_y(), __nvvm_read_ptx_sreg_tid_z(), 0);
}

BUILTIN size_t get_local_size(uint axis) {
  return (uint)BY_AXIS(axis, __nvvm_read_ptx_sreg_ntid_x(), __nvvm_read_ptx_sreg_ntid_y(), __nvvm_read_ptx_sreg_ntid_z(), 1);
}

BUILTIN size_t get_group_id(uint axis) { return BY_AXIS(axis, SPECIAL("ctaid.x"), SPECIAL("ctaid.y"), SPECIAL("ctaid.z"), 0); }
BUILTIN size_t get_num_groups(uint axis) { return BY_AXIS(axis, SPECIAL("nctaid.x"), SPECIAL("nctaid.y"), SPECIAL("nctaid.z"), 1); }
BUILTIN size_t get_enqueued_local_size(uint axis) { return get_local_size(axis); }
BUILTIN size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }

static size_t position_in_range(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }

BUILTIN size_t get_global_id(uint axis) { return position_in_range(axis) + get_global_offset(axis); }

BUILTIN size_t get_global_linear_id(void) {
  return (position_in_range(2) * get_global_size(1) + position_in_range(1)) * get_global_size(0) + position_in_range(0);
}

BUILTIN size_t get_local_linear_id(void) {
  return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

// Each is the same barrier. Its pragma tells `check` which memory the program has had it order.
#define FENCING(memory) __asm__ volatile(".pragma \"fence_" #memory "\"; bar.sync 0;" ::: "memory")
BUILTIN __attribute__((always_inline)) void barrier(cl_mem_fence_flags flags) {
  const bool fences_global = (flags & (CLK_GLOBAL_MEM_FENCE | CLK_IMAGE_MEM_FENCE)) != 0;
  const bool fences_local = (flags & CLK_LOCAL_MEM_FENCE) != 0;
  if (fences_global && fences_local) __syncthreads();
  else if (fences_global) FENCING(global);
  else if (fences_local) FENCING(shared);
  else FENCING(nothing);
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  atomic_work_item_fence(flags, memory_order_acq_rel, scope);
  barrier(flags);
}

// Programs that hand data between work-groups rely on a global fence's reaching them all.
BUILTIN void mem_fence(cl_mem_fence_flags flags) {
  atomic_work_item_fence(flags, memory_order_acq_rel, (flags & CLK_GLOBAL_MEM_FENCE) != 0 ? memory_scope_device : memory_scope_work_group);
}
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
