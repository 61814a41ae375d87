// A second batch like kernels.cl, written after the rules had been fitted to that one.

#define KERNEL(name, Type) \
  kernel void name(global const Type* a, global const Type* b, global Type* out, int n, float scale)
#define ROLLED _Pragma("unroll 1")
#define UNROLLED _Pragma("unroll")

KERNEL(row_sums, float) {
  const uint row = get_global_id(0);
  float sum = 0;
  ROLLED for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k];
  out[row] = sum * scale;
}

KERNEL(sparse_rows, int) {
  const uint row = get_global_id(0);
  int sum = 0;
  ROLLED for (int k = a[row]; k < a[row + 1]; ++k) sum += b[k] * b[a[k]];
  out[row] = sum;
}

KERNEL(complex_product, float2) {
  const uint i = get_global_id(0);
  const float2 p = a[i], q = b[i];
  out[i] = (float2)(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x) * scale;
}

KERNEL(butterfly, float2) {
  const uint i = get_global_id(0), low = i & (n - 1), first = 2 * i - low;
  const float2 p = a[first], q = a[first + n], w = b[low];
  const float2 turned = (float2)(q.x * w.x - q.y * w.y, q.x * w.y + q.y * w.x);
  out[first] = p + turned;
  out[first + n] = p - turned;
}

KERNEL(momentum, float) {
  const int i = get_global_id(0);
  if (i >= 2 * n) return;
  const float speed = 0.9f * b[i] + 0.1f * a[i];
  out[i] -= scale * speed * native_rsqrt(speed * speed + 1e-8f);
}

KERNEL(edges, int) {
  const int centre = get_global_id(0) + n + 1;
  const global int* above = a + centre - n;
  const global int* below = a + centre + n;
  const int across = above[1] - above[-1] + 2 * (a[centre + 1] - a[centre - 1]) + below[1] - below[-1];
  const int down = below[-1] + 2 * below[0] + below[1] - above[-1] - 2 * above[0] - above[1];
  out[centre] = min((int)(abs(across) + abs(down)), 255);
}

KERNEL(nearest_centre, float4) {
  const float4 point = a[get_global_id(0)];
  float4 best = 0;
  float least = MAXFLOAT;
  ROLLED for (int k = 0; k < n; ++k) {
    const float4 centre = b[k], gap = centre - point;
    const float distance = gap.x * gap.x + gap.y * gap.y + gap.z * gap.z + gap.w * gap.w;
    if (distance < least) least = distance, best = centre;
  }
  out[get_global_id(0)] = best;
}

KERNEL(random_walk, uint) {
  uint state = a[get_global_id(0)], inside = 0;
  ROLLED for (int step = 0; step < n; ++step) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    const float x = (state & 0xffff) * scale, y = (state >> 16) * scale;
    inside += x * x + y * y < 1;
  }
  out[get_global_id(0)] = inside;
}

KERNEL(checksum, uint) {
  uint sum = a[get_global_id(0)];
  UNROLLED for (int bit = 0; bit < 8; ++bit) sum = sum >> 1 ^ (0xedb88320u & -(sum & 1));
  out[get_global_id(0)] = ~sum;
}

KERNEL(sort_step, int) {
  local int keys[64];
  const uint lane = get_local_id(0);
  keys[lane] = a[get_global_id(0)];
  ROLLED for (uint reach = n; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const int own = keys[lane], other = keys[lane ^ reach];
    barrier(CLK_LOCAL_MEM_FENCE);
    keys[lane] = (lane & reach) != 0 ? max(own, other) : min(own, other);
  }
  out[get_global_id(0)] = keys[lane];
}

KERNEL(blur, float) {
  local float row[68];
  const int lane = get_local_id(0), i = get_global_id(0);
  row[lane] = a[i];
  if (lane < 4) row[lane + 64] = a[i + 64];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = scale * (row[lane] + row[lane + 4] + 4 * (row[lane + 1] + row[lane + 3]) + 6 * row[lane + 2]);
}

KERNEL(blend, float4) {
  const uint i = get_global_id(0);
  const float4 over = a[i], under = b[i];
  out[i] = clamp(over * over.w + under * (1 - over.w), 0.0f, scale);
}
