struct Layout {
  i64 items, item_bytes, width, pixel_bytes;
  u32 blocks, group, chunks, per_item;  // Blocks and items of a group, chunks of a thread, and whether grids differ.
};

// Cosine, sine and shifts are divided by the tile already.
struct Grid {
  f32 cos, sin, shift_x, shift_y, ratio;
};

// Real is f32, unless the grid holds numbers so small that a GPU would flush their products to zero. Then it is f64,
// and these two functions keep the denormals that float32 has on the CPU.
template <class Real> __device__ inline Real widened(f32 number) {
  if constexpr (sizeof(Real) == 8) {
    u32 bits = __float_as_uint(number);
    if (!(bits & 0x7f800000)) return (bits >> 31 ? -0x1p-149 : 0x1p-149) * (bits & 0x7fffff);
  }
  return number;
}

template <class Real> __device__ inline Real rounded(Real number) {
  if constexpr (sizeof(Real) == 8) return fabs(number) < 0x1p-126 ? rint(number * 0x1p149) * 0x1p-149 : (f32)number;
  return number;
}

template <class Real> __device__ inline bool in_square(Real origin, f32 x, Real step, Real ratio) {
  Real coordinate = rounded<Real>(origin + rounded<Real>(x * step));
  if constexpr (sizeof(Real) == 8) return rounded<Real>(coordinate - floor(coordinate)) < ratio;
  else return coordinate - floorf(coordinate) < ratio;
}

// Walks along the pixels of an item, and from the end of a row to the start of the next.
template <class Real> struct Walker {
  Real cos, sin, shift_x, shift_y, ratio, u, v;
  int x, y, width;

  __device__ Walker(const Grid& grid, i64 pixel, int width) : width(width) {
    cos = widened<Real>(grid.cos), sin = widened<Real>(grid.sin), ratio = widened<Real>(grid.ratio);
    shift_x = widened<Real>(grid.shift_x), shift_y = widened<Real>(grid.shift_y);
    y = pixel >> 32 ? pixel / width : (u32)pixel / (u32)width;  // The short division is several times faster.
    x = pixel - (i64)y * width;
    start_row();
  }

  __device__ void start_row() {
    u = rounded<Real>(-shift_x - rounded<Real>((f32)y * sin));
    v = rounded<Real>(-shift_y + rounded<Real>((f32)y * cos));
  }

  __device__ bool is_blank(int ahead) const {
    f32 column = x + ahead;
    return in_square(u, column, cos, ratio) & in_square(v, column, sin, ratio);
  }

  __device__ void advance() {
    if (++x < width) return;
    x = 0, ++y;
    start_row();
  }
};

// A bit for each of `size` bytes from `offset` on, set where it is blanked. Higher bits mean nothing.
template <int PIXEL, class Real>
__device__ inline u32 blanked_bytes(const Grid& grid, const Layout& layout, i64 offset, int size) {
  i64 pixel_bytes = PIXEL ? PIXEL : layout.pixel_bytes, pixel = (u64)offset / (u64)pixel_bytes;
  i64 lead = offset - pixel * pixel_bytes;
  Walker<Real> walker(grid, pixel, layout.width);
  if constexpr (PIXEL != 0) {
    constexpr int MOST_PIXELS = (CHUNK + 2 * PIXEL - 2) / PIXEL;
    if (walker.x <= walker.width - MOST_PIXELS) {
      u64 bits = 0;
#pragma unroll
      for (int i = 0; i < MOST_PIXELS; ++i) bits |= walker.is_blank(i) ? ((1ull << PIXEL) - 1) << i * PIXEL : 0;
      return bits >> lead;
    }
  }
  u32 bits = 0;
#pragma unroll 1
  for (i64 start = -lead; start < size; start += pixel_bytes, walker.advance())
    if (walker.is_blank(0)) bits |= (1u << min(start + pixel_bytes, (i64)CHUNK)) - (1u << max(start, 0ll));
  return bits;
}

// Four bits as four bytes: 0 where a bit is set, and 255 elsewhere.
__device__ inline u32 kept_bytes(u32 bits) { return ~(((bits & 15) * 0x00204081u & 0x01010101u) * 255); }

// Write one chunk in each of `items` items that lie a multiple of 16 bytes apart.
__device__ inline void write_chunks(const u8* from, u8* to, u32 blanked, int items, i64 item_bytes) {
  uint4 kept = make_uint4(kept_bytes(blanked), kept_bytes(blanked >> 4), kept_bytes(blanked >> 8), kept_bytes(blanked >> 12));
#pragma unroll 1
  for (; items; --items, from += item_bytes, to += item_bytes) {
    uint4 bytes = (u16)blanked == 0xffff ? make_uint4(0, 0, 0, 0) : load_chunk(from);
    *(uint4*)to = make_uint4(bytes.x & kept.x, bytes.y & kept.y, bytes.z & kept.z, bytes.w & kept.w);
  }
}

// A thread writes `chunks` chunks, in each item of a group that shares a grid. Source may be target.
// PIXEL is the bytes of a pixel, or 0 for any number.
template <int PIXEL, class Real>
__device__ void blank_squares(const void* source, void* target, Layout layout, const void* grids) {
  const i64 item = (i64)(blockIdx.x / layout.blocks) * layout.group, item_bytes = layout.item_bytes;
  const int items = min((i64)layout.group, layout.items - item), step = blockDim.x * CHUNK;
  const u8* from = (const u8*)source + item * item_bytes;
  u8* to = (u8*)target + item * item_bytes;
  const Grid grid = ((const Grid*)grids)[layout.per_item ? item : 0];

  i64 chunk = (i64)(blockIdx.x % layout.blocks) * layout.chunks * step + threadIdx.x * CHUNK - (i64)((u64)to % CHUNK);
#pragma unroll 1
  for (const i64 stop = min(chunk + layout.chunks * step, item_bytes); chunk < stop; chunk += step) {
    const i64 offset = max(chunk, 0ll);
    const int size = min(chunk + CHUNK, item_bytes) - offset;
    const u32 blanked = blanked_bytes<PIXEL, Real>(grid, layout, offset, size);
    if (size == CHUNK && can_load_chunk(from + offset, offset, item_bytes)) {
      write_chunks(from + offset, to + offset, blanked, items, item_bytes);
    } else {
      for (i64 at = offset; at < items * item_bytes; at += item_bytes)
        for (int i = 0; i < size; ++i) to[at + i] = blanked >> i & 1 ? 0 : from[at + i];
    }
  }
}
