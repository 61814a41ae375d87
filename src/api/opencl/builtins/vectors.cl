// LLVM 19 reads a vector of sixteen bytes with one aligned load, whatever its alignment.

#define LOAD_BY_HALVES(space, T) \
  BUILTIN T##16 vload16(size_t index, const space T* p) { return (T##16)(vload8(2 * index, p), vload8(2 * index + 1, p)); }
#define LOADS_BY_HALVES(T) \
  LOAD_BY_HALVES(global, T) LOAD_BY_HALVES(local, T) LOAD_BY_HALVES(private, T) LOAD_BY_HALVES(constant, T)

LOADS_BY_HALVES(char)
LOADS_BY_HALVES(uchar)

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
