// Tiles are made of 16-byte chunks that are aligned in memory, so the first and last may reach outside the mask.

// The rule of rule.py, and how the mask is cut up.
struct Mask {
  u64 low, span, flip;
  i64 size, tile_chunks, tiles;
};

struct Draws {
  u64 seed, first;
  i64 count, size, rank, shape[64];
};

template <class Word> __device__ inline bool is_eligible(Word bits, const Mask& mask) {
  Word key = bits >> (8 * sizeof(Word) - 1) ? bits ^ (Word)mask.flip : bits;
  return (Word)(key - (Word)mask.low) <= (Word)mask.span;
}

// How many of the elements packed in two words are eligible.
template <class Word> __device__ inline int count_packed(u32 first, u32 second, const Mask& mask) {
  if constexpr (sizeof(Word) == 1) {
    // Four bytes at a time, with their top bits kept apart so that no borrow crosses into the next byte.
    constexpr u32 TOPS = 0x80808080u;
    u32 low = (u8)mask.low * 0x01010101u, span = (u8)mask.span * 0x01010101u;
    auto tops_of_eligible = [=](u32 bytes) {
      u32 offset = ((bytes | TOPS) - (low & ~TOPS)) ^ ((bytes ^ ~low) & TOPS);
      u32 rest_fits = (span | TOPS) - (offset & ~TOPS);
      return ((span & ~offset) | (~(span ^ offset) & rest_fits)) & TOPS;
    };
    return __popc(tops_of_eligible(first) | tops_of_eligible(second) >> 1);
  } else if constexpr (sizeof(Word) == 2) {
    return is_eligible<u16>(first, mask) + is_eligible<u16>(first >> 16, mask) + is_eligible<u16>(second, mask) +
           is_eligible<u16>(second >> 16, mask);
  } else if constexpr (sizeof(Word) == 4) {
    return is_eligible<u32>(first, mask) + is_eligible<u32>(second, mask);
  } else {
    return is_eligible<u64>((u64)second << 32 | first, mask);
  }
}

// The index of a chunk's first element, which is negative if the mask starts inside that chunk.
template <class Word> __device__ inline i64 chunk_start(const Word* words, i64 chunk) {
  return chunk * (i64)(16 / sizeof(Word)) - (i64)((u64)words % 16 / sizeof(Word));
}

// The eligible elements in `chunks` chunks that lie `step` apart.
template <class Word> __device__ inline int count_chunks(const Word* words, const Mask& mask, i64 chunk, int chunks, int step) {
  constexpr int PER_CHUNK = 16 / sizeof(Word);
  i64 start = chunk_start(words, chunk), stride = (i64)step * PER_CHUNK;
  int count = 0;
  if (start >= 0 && start + (chunks - 1) * stride + PER_CHUNK <= mask.size) {
#pragma unroll 8
    for (int i = 0; i < chunks; ++i) {
      uint4 bits = *(const uint4*)(words + start + i * stride);
      count += count_packed<Word>(bits.x, bits.y, mask) + count_packed<Word>(bits.z, bits.w, mask);
    }
  } else {
    for (int i = 0; i < chunks && start < mask.size; ++i, start += stride)
      for (i64 at = max(start, 0ll); at < min(start + PER_CHUNK, mask.size); ++at) count += is_eligible(words[at], mask);
  }
  return count;
}

// The sum of `value` over this lane and those before it.
template <class T> __device__ inline T warp_scan(T value) {
  for (int distance = 1; distance < WARP; distance *= 2) {
    T earlier = __shfl_up_sync(FULL_WARP, value, distance);
    if ((int)(threadIdx.x % WARP) >= distance) value += earlier;
  }
  return value;
}

// A warp counts one tile.
template <class Word> __global__ void count_tiles(const Word* __restrict__ words, Mask mask, i64* __restrict__ counts) {
  i64 tile = ((i64)blockIdx.x * blockDim.x + threadIdx.x) / WARP;
  int lane = threadIdx.x % WARP;
  if (tile >= mask.tiles) return;
  int count = warp_scan(count_chunks(words, mask, tile * mask.tile_chunks + lane, mask.tile_chunks / WARP, WARP));
  if (lane == WARP - 1) counts[tile] = count;
}

// One block turns counts into running totals. A warp sums its share of them, and then scans it from its predecessors' sum.
__global__ void __launch_bounds__(1024) scan_tiles(i64* counts, i64 tiles) {
  __shared__ i64 sums[WARP];
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  i64 share = (tiles + blockDim.x - 1) / blockDim.x * WARP, start = warp * share, stop = min(start + share, tiles);
  i64 sum = 0;
#pragma unroll 8
  for (i64 tile = start + lane; tile < stop; tile += WARP) sum += counts[tile];
  sum = warp_scan(sum);
  if (lane == WARP - 1) sums[warp] = sum;
  __syncthreads();
  i64 before = __shfl_sync(FULL_WARP, warp_scan(lane < warp ? sums[lane] : 0ll), WARP - 1);
  for (; start < stop; start += WARP) {
    i64 tile = start + lane, total = before + warp_scan(tile < stop ? (int)counts[tile] : 0);
    if (tile < stop) counts[tile] = total;
    before = __shfl_sync(FULL_WARP, total, WARP - 1);
  }
}

// A uniform integer under `bound`. Words below 2^64 mod bound are drawn again, so that no remainder is likelier.
__device__ inline i64 draw_rank(const Draws& draws, i64 row, u64 bound) {
  u64 unfair = (0 - bound) % bound;
  for (u64 retry = 0;; ++retry) {
    u64 word = philox(draws.seed, {draws.first + row, retry}).low;
    if (word >= unfair) return word % bound;
  }
}

__device__ inline void write_position(const Draws& draws, i64 row, u64 offset, i64* positions) {
  for (int axis = draws.rank - 1; axis >= 0; --axis) {
    positions[row * draws.rank + axis] = offset % draws.shape[axis];
    offset /= draws.shape[axis];
  }
}

// A thread makes one draw among all elements.
__global__ void draw_any(Draws draws, i64* positions) {
  i64 row = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (row < draws.count) write_position(draws, row, draw_rank(draws, row, draws.size), positions);
}

// Narrow a rank down to the lane whose count holds it, and make it a rank within that lane's elements.
__device__ inline int find_lane(int count, int& rank) {
  int total = warp_scan(count), lane = __ffs(__ballot_sync(FULL_WARP, total > rank)) - 1;
  rank -= __shfl_sync(FULL_WARP, total - count, lane);
  return lane;
}

// A warp makes one draw. It narrows the search 32-fold at each step: to a tile, a stretch of that, and an element.
template <class Word>
__global__ void draw_eligible(const Word* __restrict__ words, Mask mask, const i64* __restrict__ ends, Draws draws,
                              i64* __restrict__ positions) {
  i64 row = ((i64)blockIdx.x * blockDim.x + threadIdx.x) / WARP;
  int lane = threadIdx.x % WARP;
  if (row >= draws.count) return;
  i64 eligible = ends[mask.tiles - 1], rank = draw_rank(draws, row, eligible ? eligible : mask.size), offset = rank;
  if (eligible) {
    i64 tile = 0;
    for (i64 tiles = mask.tiles; tiles > 1;) {
      tiles = (tiles + WARP - 1) / WARP;
      tile += tiles * __popc(__ballot_sync(FULL_WARP, ends[min(tile + (lane + 1) * tiles, mask.tiles) - 1] <= rank));
    }
    int rest = rank - (tile ? ends[tile - 1] : 0), stretch = mask.tile_chunks / WARP;
    i64 chunk = tile * mask.tile_chunks;
    chunk += stretch * find_lane(count_chunks(words, mask, chunk + lane * stretch, stretch, 1), rest);
    for (offset = chunk_start(words, chunk);; offset += WARP) {
      i64 at = offset + lane;
      bool mine = at >= 0 && at < mask.size && is_eligible(words[at], mask);
      u32 lanes = __ballot_sync(FULL_WARP, mine);
      if (rest < __popc(lanes)) {
        for (; rest; --rest) lanes &= lanes - 1;
        offset += __ffs(lanes) - 1;
        break;
      }
      rest -= __popc(lanes);
    }
  }
  if (lane == 0) write_position(draws, row, offset, positions);
}
