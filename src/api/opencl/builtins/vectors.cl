// LLVM 19 reads a vector of sixteen bytes with one aligned load, whatever its alignment.

#define LOAD_BY_HALVES(space, T) \
  BUILTIN T##16 vload16(size_t index, const space T* p) { return (T##16)(vload8(2 * index, p), vload8(2 * index + 1, p)); }
#define LOADS_BY_HALVES(T) \
  LOAD_BY_HALVES(global, T) LOAD_BY_HALVES(local, T) LOAD_BY_HALVES(private, T) LOAD_BY_HALVES(constant, T)

LOADS_BY_HALVES(char)
LOADS_BY_HALVES(uchar)

// The group's work-items make a copy at once, and waiting for it is a barrier. Marks, which compute
// nothing, tell `check` which event each is for (check/races/group_copies.h).
#define MARK(number, event) __asm__ volatile("{ .reg .b64 mark; and.b64 mark, %0, 0x57617270436f700" #number "; }" ::"l"(event) : "memory")

// Two copies that are under way have different targets. A local address may be zero.
static event_t begin_copy(event_t given, size_t target) {
  ulong name;
  __asm__("mov.b64 %0, %1;" : "=l"(name) : "l"(given));
  if (name == 0) name = ~target;
  MARK(0, name);
  event_t event;
  __asm__("mov.b64 %0, %1;" : "=l"(event) : "l"(name));
  return event;
}

BUILTIN void wait_group_events(int count, event_t* events) {
  for (int i = 0; i < count; ++i) MARK(2, events[i]);
  __syncthreads();
}

// None copies the element that has its own number, so `check` sees a race if it has just used that.
static size_t first_to_copy(void) {
  const size_t own = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
  const size_t items = get_local_size(0) * get_local_size(1) * get_local_size(2);
  return (own | 7) < items ? own ^ 5 : (items & ~7) + items - 1 - own;
}
#define GROUP_COPIES(T, to, from, to_stride, from_stride)                                                                   \
  BUILTIN event_t async_work_group_strided_copy(to T* target, const from T* source, size_t count, size_t stride, event_t event) { \
    const size_t items = get_local_size(0) * get_local_size(1) * get_local_size(2);                                   \
    event = begin_copy(event, (size_t)target);                                                                        \
    for (size_t i = first_to_copy(); i < count; i += items) target[i * to_stride] = source[i * from_stride];          \
    MARK(1, event);                                                                                                   \
    return event;                                                                                                     \
  }                                                                                                                   \
  BUILTIN event_t async_work_group_copy(to T* target, const from T* source, size_t count, event_t event) {            \
    return async_work_group_strided_copy(target, source, count, 1, event);                                            \
  }
#define COPIES_BOTH_WAYS(T) GROUP_COPIES(T, local, global, 1, stride) GROUP_COPIES(T, global, local, stride, 1)
#define COPIES_OF(T, unused) \
  COPIES_BOTH_WAYS(T) COPIES_BOTH_WAYS(T##2) COPIES_BOTH_WAYS(T##4) COPIES_BOTH_WAYS(T##8) COPIES_BOTH_WAYS(T##16)

EACH_INTEGER(COPIES_OF, )
COPIES_OF(float, )
COPIES_OF(double, )

// The specification has vectors of three copied as vectors of four.
#define COPIES_OF_THREE(T, to, from)                                                                                    \
  BUILTIN event_t async_work_group_copy(to T##3* target, const from T##3* source, size_t count, event_t event) {        \
    return async_work_group_copy((to T##4*)target, (const from T##4*)source, count, event);                             \
  }                                                                                                                     \
  BUILTIN event_t async_work_group_strided_copy(to T##3* target, const from T##3* source, size_t count, size_t stride, event_t event) { \
    return async_work_group_strided_copy((to T##4*)target, (const from T##4*)source, count, stride, event);             \
  }
#define VECTORS_OF_THREE(T, unused) \
  COPIES_OF_THREE(T, local, global) COPIES_OF_THREE(T, global, local) BUILTIN void prefetch(const global T##3* p, size_t count) {}

EACH_INTEGER(VECTORS_OF_THREE, )
VECTORS_OF_THREE(float, )
VECTORS_OF_THREE(double, )
