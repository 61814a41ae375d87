kernel void nothing(void) {}

// A chain visits `nodes` places, `spacing` words apart, in an order that `multiplier` scrambles.
uint place_of(uint step, uint nodes, uint multiplier) { return (ulong)step * multiplier % nodes; }

// Each node holds the next one's index, in units of `unit` words; or, if that is 0, its address.
kernel void link_chain(global uint* words, uint nodes, uint multiplier, uint spacing, uint unit, uint links) {
  const uint step = get_global_id(0);
  if (step >= links) return;
  global uint* const node = words + place_of(step, nodes, multiplier) * spacing;
  const uint next = place_of(step + 1, nodes, multiplier) * spacing;
  if (unit != 0) *node = next / unit;
  else *(global ulong*)node = (ulong)(words + next);
}

#define EIGHT_TIMES(step) step step step step step step step step

// The whole group first goes along `warm_steps` of the chain from `first`, in order, which leaves the
// caches as a long chase would. Then one pair of threads chases it from its start, eight steps a round.
// `zero` hides from the compiler that the two go the same way.
#define CHASE(name, Source, WORD_AT, Link, start, FOLLOW)                                             \
  kernel void name(uint rounds, Source source, global uint* restrict out, uint nodes,                 \
                   uint multiplier, uint first, uint warm_steps, uint spacing, uint zero) {           \
    uint sum = 0;                                                                                     \
    uint place = place_of(first + get_local_id(0), nodes, multiplier);                                \
    const uint leap = place_of(get_local_size(0), nodes, multiplier);                                 \
    for (uint step = get_local_id(0); step < warm_steps; step += get_local_size(0)) {                 \
      sum += WORD_AT(place * spacing);                                                                \
      place += leap;                                                                                  \
      place = min(place, place - nodes);                                                              \
    }                                                                                                 \
    out[get_local_id(0)] = sum;                                                                       \
    barrier(CLK_GLOBAL_MEM_FENCE);                                                                    \
    if (get_local_id(0) >= 2) return;                                                                 \
    Link current = start;                                                                             \
    _Pragma("unroll 1") for (uint round = 0; round < rounds; ++round) {                               \
      EIGHT_TIMES(current = FOLLOW(current);)                                                         \
    }                                                                                                 \
    out[get_local_id(0)] = current;                                                                   \
  }

#define WORD(index) source[index]
#define POINTEE(address) *(global const ulong*)(address)
CHASE(chase_vector, global const uint*, WORD, uint, get_local_id(0) * zero, WORD)
CHASE(chase_scalar, global const uint* restrict, WORD, uint, 0, WORD)
CHASE(chase_pointer, global const uint*, WORD, ulong, (ulong)(source + get_local_id(0) * zero), POINTEE)
#ifdef __IMAGE_SUPPORT__
#define TEXEL(index) read_imageui(source, (int)(index)).x
#define TEXEL_OF_WORD(index) TEXEL((index) / 4)
CHASE(chase_texture, read_only image1d_buffer_t, TEXEL_OF_WORD, uint, get_local_id(0) * zero, TEXEL)
#endif

// Through zeros, so that nothing need be written first.
kernel void chase_zeros(uint steps, global const uint* source, global uint* out, uint leap, uint zero) {
  uint current = get_local_id(0) * zero;
#pragma unroll 8
  for (uint step = 0; step < steps; ++step) current += source[current] + leap;
  out[get_local_id(0)] = current;
}

enum { kSharedWords = 2048 };

kernel void chase_shared(uint rounds, global uint* out, uint zero) {
  local uint words[kSharedWords];
  for (uint i = get_local_id(0); i < kSharedWords; i += get_local_size(0)) words[i] = (i + 33) % kSharedWords;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint current = get_local_id(0) * zero;
#pragma unroll 1
  for (uint round = 0; round < rounds; ++round) {
    EIGHT_TIMES(current = words[current];)
  }
  out[get_local_id(0)] = current;
}

// Each thread reads 32 words a round; its neighbour's are `stride` words on. It adds up only the last,
// since on some GPUs an add costs as much as a read.
kernel void read_shared(uint rounds, global float* out, uint stride) {
  local float words[kSharedWords + 32];
  for (uint i = get_local_id(0); i < kSharedWords + 32; i += get_local_size(0)) words[i] = i;
  barrier(CLK_LOCAL_MEM_FENCE);
  volatile local float* const own = words + get_local_id(0) * stride % kSharedWords;
  float word, sum = 0;
#pragma unroll 1
  for (uint round = 0; round < rounds; ++round) {
#pragma unroll
    for (uint i = 0; i < 32; ++i) word = own[i];
    sum += word;
  }
  out[get_global_id(0)] = sum;
}

// A thread reads four vectors a round, going round and round `span` vectors. With a `slice`, each group
// has a span of its own. Otherwise they share one and each takes its own way through it: groups that
// went the same way would soon fall into step, and be served by one fetch.
kernel void read_global(uint rounds, global const float4* source, global float* out, uint span, uint slice,
                        uint first, uint origin) {
  const uint width = get_local_size(0);
  const uint group = get_group_id(0);
  const uint way = slice != 0 ? 0 : group;
  const uint step = width * (2 * way + 1) % span;
  source += origin + group * slice + get_local_id(0) % span;
  uint place = (first + span / get_num_groups(0) / width * width * way) % span;
  float4 sum = 0;
#define NEXT (place += step, place = min(place, place - span), source[place])
#pragma unroll 1
  for (uint round = 0; round < rounds; ++round) {
    const float4 a = NEXT, b = NEXT, c = NEXT, d = NEXT;
    sum += a * b;
    sum += c * d;
  }
  out[get_global_id(0)] = sum.x + sum.y + sum.z + sum.w;
}

// A thread writes four vectors a round. The groups take the places from `first` on in turn.
kernel void write_global(uint rounds, global float4* target, uint first) {
  const uint width = get_global_size(0);
  global float4* place = target + first + get_global_id(0);
#pragma unroll 1
  for (uint round = 0; round < rounds; ++round, place += 4 * width) {
    place[0] = place[width] = place[2 * width] = place[3 * width] = 0;
  }
}
