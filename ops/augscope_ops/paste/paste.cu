// The two kinds of row in the table of plan.py.
struct Canvas {
  u8* bytes;
  i64 height, row_bytes, first_region, regions, rows_before;
};

struct Region {
  const u8* source;
  i64 stride, top, bottom, left, right;
};

// The regions that a block keeps in shared memory. If more touch its tile, it reads the table itself.
constexpr int NEARBY = 64;

// The types that convert, as plan.py numbers them.
enum Kind { UINT8, INT16, INT32, FLOAT32 };

__device__ inline int log2_size(int kind) { return min(kind, (int)INT32); }

// The two types differ, so one is an integer, and every value can pass through int32.
__device__ inline i32 load_as_int(const u8* source, int kind) {
  if (kind == UINT8) return *source;
  if (kind == INT16) return *(const i16*)source;
  if (kind == INT32) return *(const i32*)source;
  f32 value = *(const f32*)source, whole = truncf(value);
  // Halves go away from zero. The last conversion clamps, and turns NaN into 0.
  return __float2int_rz(fabsf(value - whole) >= 0.5f ? whole + copysignf(1.f, value) : whole);
}

__device__ inline void store_int(u8* target, int kind, i32 value) {
  if (kind == UINT8) *target = min(max(value, 0), 255);
  else if (kind == INT16) *(i16*)target = min(max(value, -32768), 32767);
  else if (kind == INT32) *(i32*)target = value;
  else *(f32*)target = value;
}

// The last region that covers byte x of row y, if any. `size` is lowered to the bytes for which that stays so.
template <class Index>
__device__ inline const Region* find_owner(const Region* regions, Index count, Index y, Index x, int& size) {
#pragma unroll 1
  while (count--) {
    const Region* region = regions + count;
    Index top = region->top, bottom = region->bottom, left = region->left, right = region->right;
    if (y < top || y >= bottom || x >= right) continue;
    size = min((Index)size, (x >= left ? right : left) - x);
    if (x >= left) return region;
  }
  return nullptr;
}

// Write up to one chunk from byte x of row y on, all of which shows the same region or none.
template <bool CONVERTS, class Index>
__device__ inline void write_run(u8* to, int size, const Region* region, Index y, Index x, int from_kind, int to_kind,
                                 u64 fill) {
  if (!region) {
    if (size == CHUNK) *(uint4*)to = make_uint4(fill, fill >> 32, fill, fill >> 32);
    else for (int i = 0; i < size; ++i) to[i] = fill >> 8 * (i % 8);
    return;
  }
  const u8* row = region->source + (y - (Index)region->top) * region->stride;
  Index skip = x - (Index)region->left;
  if constexpr (CONVERTS) {
    int from_shift = log2_size(from_kind), to_shift = log2_size(to_kind);
    const u8* from = row + ((i64)skip >> to_shift << from_shift);
    for (int i = 0; i < size >> to_shift; ++i)
      store_int(to + (i << to_shift), to_kind, load_as_int(from + (i << from_shift), from_kind));
  } else if (size == CHUNK && can_load_chunk<Index>(row + skip, skip, region->right - region->left)) {
    *(uint4*)to = load_chunk(row + skip);
  } else {
    // All loads come before the first store, so that they wait for memory together.
    u8 bytes[CHUNK];
#pragma unroll
    for (int i = 0; i < CHUNK; ++i) bytes[i] = i < size ? (row + skip)[i] : 0;
#pragma unroll
    for (int i = 0; i < CHUNK; ++i)
      if (i < size) to[i] = bytes[i];
  }
}

// One warp copies the regions that touch bytes `start` to `stop` of a canvas to `nearby`, in order, and counts them.
__device__ inline i64 find_nearby(const Canvas& canvas, const Region* regions, i64 start, i64 stop, Region* nearby) {
  i64 count = 0;
#pragma unroll 1
  for (i64 first = 0; first < canvas.regions; first += WARP) {
    Region region = {};
    if (first + threadIdx.x < canvas.regions) region = regions[first + threadIdx.x];
    bool touches = region.top < region.bottom && region.left < region.right &&
                   region.top * canvas.row_bytes + region.left < stop &&
                   (region.bottom - 1) * canvas.row_bytes + region.right > start;
    u32 lanes = __ballot_sync(FULL_WARP, touches);
    i64 place = count + __popc(lanes & ((1u << threadIdx.x) - 1));
    if (touches && place < NEARBY) nearby[place] = region;
    count += __popc(lanes);
  }
  return count;
}

// A block takes a tile of a canvas's bytes, and a thread gathers `chunks` chunks of it, each byte written once.
// Index counts within one canvas. As i32 it halves the arithmetic, which would otherwise outlast the memory traffic.
// `fill` repeats the element that shows where no region does.
template <bool CONVERTS, class Index>
__device__ void paste_tiles(const i64* __restrict__ table, int tiles, int chunks, int from_kind, int to_kind, u64 fill) {
  __shared__ Region nearby[NEARBY];
  __shared__ i64 nearby_count;

  const Canvas canvas = ((const Canvas*)table)[blockIdx.x / tiles];
  const Index canvas_bytes = canvas.height * canvas.row_bytes, row_bytes = canvas.row_bytes;
  const int step = blockDim.x * CHUNK;
  const Index tile = (Index)(blockIdx.x % tiles) * chunks * step - (Index)((u64)canvas.bytes % CHUNK);
  const Index tile_end = min(tile + chunks * step, canvas_bytes);
  if (max(tile, (Index)0) >= tile_end) return;

  const Region* regions = (const Region*)table + canvas.first_region;
  if (threadIdx.x < WARP) {
    i64 count = find_nearby(canvas, regions, tile, tile_end, nearby);
    if (threadIdx.x == 0) nearby_count = count;
  }
  __syncthreads();
  Index count = canvas.regions;
  if (nearby_count <= NEARBY) regions = nearby, count = nearby_count;

  // A thread divides once, and then steps. Only the canvas's very first chunk can start at a negative x.
  Index chunk = tile + (Index)threadIdx.x * CHUNK;
  Index chunk_y = max(chunk, (Index)0) / row_bytes, chunk_x = chunk - chunk_y * row_bytes;
  const int step_y = row_bytes > step ? 0 : step / (int)row_bytes, step_x = step - step_y * row_bytes;
  for (; chunk < tile_end; chunk += step) {
    Index at = max(chunk, (Index)0), y = chunk_y, x = max(chunk_x, (Index)0);
    for (int left = min(chunk + CHUNK, canvas_bytes) - at; left > 0;) {
      int size = min((Index)left, row_bytes - x);
      const Region* region = find_owner(regions, count, y, x, size);
      write_run<CONVERTS>(canvas.bytes + at, size, region, y, x, from_kind, to_kind, fill);
      at += size, x += size, left -= size;
      if (x == row_bytes) x = 0, ++y;
    }
    chunk_y += step_y, chunk_x += step_x;
    if (chunk_x >= row_bytes) chunk_x -= row_bytes, ++chunk_y;
    while (chunk_x < 0) chunk_x += row_bytes, --chunk_y;
  }
}
