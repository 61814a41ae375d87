// Everyday kernels, which test_against_llvm.py gives to LLVM's AMD back ends and to Warpglass.
// Each takes the same arguments. A loop is either unrolled whole or not at all, so that both
// listings hold the same work.

#define KERNEL(name, Type) \
  kernel void name(global const Type* a, global const Type* b, global Type* out, int n, float scale)
#define ROLLED _Pragma("unroll 1")
#define UNROLLED _Pragma("unroll")

KERNEL(saxpy, float) {
  const int i = get_global_id(0);
  if (i < n) out[i] = scale * a[i] + b[i];
}

KERNEL(triad4, float4) {
  const size_t i = get_global_id(0);
  out[i] = a[i] + scale * b[i];
}

KERNEL(stencil, float) {
  const int i = get_global_id(0) + n + 1;
  out[i] = scale * a[i] + 0.25f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL(product, float) {
  const int row = get_global_id(1), column = get_global_id(0);
  float sum = 0;
  ROLLED for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  out[row * n + column] = sum;
}

KERNEL(tiled_product, float) {
  local float left[8][8], right[8][8];
  const int x = get_local_id(0) % 8, y = get_local_id(0) / 8;
  const int row = get_group_id(1) * 8 + y, column = get_group_id(0) * 8 + x;
  float sum = 0;
  ROLLED for (int start = 0; start < n; start += 8) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED for (int k = 0; k < 8; ++k) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[row * n + column] = sum;
}

KERNEL(transpose, float) {
  local float tile[8][9];
  const int x = get_local_id(0) % 8, y = get_local_id(0) / 8;
  const int left = get_group_id(0) * 8, top = get_group_id(1) * 8;
  tile[y][x] = a[(top + y) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[(left + y) * n + top + x] = tile[x][y];
}

KERNEL(reduce, float) {
  local float sums[64];
  const uint lane = get_local_id(0);
  sums[lane] = a[get_global_id(0)] * b[get_global_id(0)];
  ROLLED for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) sums[lane] += sums[lane + reach];
  }
  if (lane == 0) out[get_group_id(0)] = sums[0];
}

KERNEL(scan, int) {
  local int sums[64];
  const int lane = get_local_id(0);
  int own = a[get_global_id(0)];
  UNROLLED for (int reach = 1; reach < 64; reach *= 2) {
    sums[lane] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane >= reach) own += sums[lane - reach];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[get_global_id(0)] = own;
}

KERNEL(bodies, float4) {
  const float4 own = a[get_global_id(0)];
  float4 pull = 0;
  ROLLED for (int j = 0; j < n; ++j) {
    const float4 other = b[j], gap = other - own;
    const float inverse = native_rsqrt(gap.x * gap.x + gap.y * gap.y + gap.z * gap.z + scale);
    pull += gap * (other.w * inverse * inverse * inverse);
  }
  out[get_global_id(0)] = pull;
}

KERNEL(mandelbrot, int) {
  const float real = (int)get_global_id(0) * scale * 0.01f - 0.5f, imaginary = (int)get_global_id(1) * scale;
  float x = 0, y = 0;
  int steps = 0;
  ROLLED while (steps < n && x * x + y * y < 4) {
    const float next = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next;
    ++steps;
  }
  out[get_global_id(1) * n + get_global_id(0)] = steps;
}

KERNEL(horner, float) {
  const float x = a[get_global_id(0)];
  float sum = scale;
  UNROLLED for (int k = 1; k <= 16; ++k) sum = sum * x + 1.0f / k;
  out[get_global_id(0)] = sum;
}

KERNEL(hash, uint) {
  uint h = a[get_global_id(0)];
  UNROLLED for (int round = 0; round < 3; ++round) {
    h = (h ^ h >> 16) * 0x85ebca6bu;
    h = (h ^ h >> 13) * 0xc2b2ae35u + n;
  }
  out[get_global_id(0)] = h;
}

KERNEL(mix_words, uint4) {
  uint4 p = a[get_global_id(0)], q = b[get_global_id(0)];
  UNROLLED for (int round = 0; round < 4; ++round) {
    p += q;
    q = rotate(q ^ p, (uint4)(7));
    p = p.yzwx;
  }
  out[get_global_id(0)] = p ^ q;
}

KERNEL(histogram, uint) {
  local uint counts[64];
  counts[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  ROLLED for (uint i = get_global_id(0); i < 4 * n; i += get_global_size(0)) atomic_inc(&counts[a[i] & 63]);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = counts[get_local_id(0)];
}

KERNEL(gather, int) {
  const uint i = get_global_id(0);
  out[i] = b[a[i]] + b[a[i + n]];
}

KERNEL(filter, float) {
  const int i = get_global_id(0);
  float sum = 0;
  UNROLLED for (int tap = 0; tap < 9; ++tap) sum += a[i + tap] * b[tap];
  out[i] = sum;
}

KERNEL(activation, float) {
  const int i = get_global_id(0);
  const float x = a[i] * scale + b[i];
  out[i] = x > 0 ? x * native_recip(1 + native_exp2(-1.442695f * x)) : 0.01f * x;
}

KERNEL(grey, uint) {
  const uint pixel = a[get_global_id(0)];
  const float light = 0.299f * (pixel & 255) + 0.587f * (pixel >> 8 & 255) + 0.114f * (pixel >> 16 & 255);
  const uint level = min((uint)(light * scale), 255u);
  out[get_global_id(0)] = level | level << 8 | level << 16 | (pixel & 0xff000000u);
}

KERNEL(search, int) {
  const int wanted = b[get_global_id(0)];
  int low = 0, high = n;
  ROLLED while (low < high) {
    const int middle = (low + high) >> 1;
    if (a[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  out[get_global_id(0)] = low;
}

KERNEL(skin, float4) {
  const float4 point = a[get_global_id(0)];
  const float4 moved = b[0] * point.x + b[1] * point.y + b[2] * point.z + b[3];
  out[get_global_id(0)] = moved * native_recip(moved.w + scale);
}
