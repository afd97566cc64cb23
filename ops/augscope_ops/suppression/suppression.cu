// Non-max suppression. The rules follow rules.py operation for operation, so both backends give the same bits.

enum Metric { IOU, DIOU, IOS, MATRIX, ROTATED };
enum State { KEPT, CANDIDATES, NOT_FINITE, NEGATIVE_SCORE };  // The counters and flags that stay on the device.

// Mirrored by SETTINGS in gpu.py.
struct Settings {
  i32 boxes, limit, metric, by_label, score_floor;
  f32 threshold;
};

constexpr int MAX_BLOCK = 1024;
constexpr int TILE = 128;  // The block size of the kernels that compare on the whole chip.
constexpr int MAX_CHUNK = 4096;
constexpr i32 INFINITE_KEY = 0x7f800000;
constexpr i64 NO_KEY = 0x7fffffffffffffff;
constexpr f32 TINY = 1.17549435e-38f;
constexpr f32 NEGLIGIBLE = 7.88860905e-31f;  // 2^-100

// The rules

struct Box {
  f32 x1, y1, x2, y2;
  i64 label;
};

__device__ inline f32 flushed(f32 value) { return value > TINY ? value : 0.f; }
__device__ inline f32 squared_length(f32 x, f32 y) { return flushed(x * x) + flushed(y * y); }
__device__ inline f32 snapped(f32 value) { return fabsf(value) >= NEGLIGIBLE ? value : 0.f; }

// Where two boxes do not meet, any value that no threshold is below will do.
__device__ inline f32 similarity(const Box& a, const Box& b, int metric) {
  f32 width = fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1), height = fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1);
  if (width <= 0.f || height <= 0.f || a.label != b.label) return 0.f;
  f32 shared = flushed(width * height);
  f32 area_a = (a.x2 - a.x1) * (a.y2 - a.y1), area_b = (b.x2 - b.x1) * (b.y2 - b.y1);
  f32 overlap = flushed(shared / (metric == IOS ? fminf(area_a, area_b) : (area_a + area_b) - shared));
  if (metric != DIOU) return overlap;
  f32 distance = squared_length(((a.x1 + a.x2) - (b.x1 + b.x2)) * 0.5f, ((a.y1 + a.y2) - (b.y1 + b.y2)) * 0.5f);
  f32 diagonal = squared_length(fmaxf(a.x2, b.x2) - fminf(a.x1, b.x1), fmaxf(a.y2, b.y2) - fminf(a.y1, b.y1));
  return flushed(overlap - flushed(distance / diagonal));
}

__device__ inline f32 portable_exp(f32 x) {
  if (!(x > -86.f)) return 0.f;
  i32 power = (i32)(x * 1.44269504f - 0.5f);
  f32 r = (x - (f32)power * 0.693359375f) + (f32)power * 2.12194440e-4f;
  f32 series = ((r * (f32)(1. / 5040) + (f32)(1. / 720)) * r + (f32)(1. / 120)) * r + (f32)(1. / 24);
  series = ((series * r + (f32)(1. / 6)) * r + 0.5f) * (r * r) + r + 1.f;
  return series * __int_as_float((power + 127) << 23);
}

// Keys sort by falling score, then by index, and their low word is the index. NO_KEY is for what is no candidate.
__device__ inline i64 sort_key(f32 score, i32 index, i32 floor) {
  i32 key = ordered_key(score);
  return key > floor && key <= INFINITE_KEY ? -key * (1LL << 32) + index : NO_KEY;
}

// The sources of overlaps. An Item is what a thread holds of one box.
struct ByBoxes {
  typedef Box Item;
  const f32* values;
  const i64* labels;
  Settings settings;

  __device__ Box load(i32 index) const {
    const f32* row = values + 4LL * index;
    f32 a = snapped(row[0]), b = snapped(row[1]), c = snapped(row[2]), d = snapped(row[3]);
    return {fminf(a, c), fminf(b, d), fmaxf(a, c), fmaxf(b, d), settings.by_label ? labels[index] : 0};
  }
  __device__ bool suppresses(const Box& kept, const Box& candidate) const {
    return similarity(kept, candidate, settings.metric) > settings.threshold;
  }
};

struct ByMatrix {
  typedef i32 Item;
  const f32* values;
  const i64* labels;
  Settings settings;

  __device__ i32 load(i32 index) const { return index; }
  __device__ bool suppresses(i32 kept, i32 candidate) const {
    return ordered_key(values[(i64)candidate * settings.boxes + kept]) > ordered_key(settings.threshold);
  }
};

// Rotated boxes, as in rotated.py. A thread holds only the bounds, and reads the corners when two bounds meet.
struct Quad {
  Box bounds;
  i32 index, order;  // Each two bits of the order name a corner.
};

struct ByCorners {
  typedef Quad Item;
  const f32* values;
  const i64* labels;
  Settings settings;

  __device__ f32 at(const Quad& quad, int corner, int axis) const {
    return snapped(values[8LL * quad.index + 2 * (quad.order >> 2 * (corner & 3) & 3) + axis]);
  }
  __device__ f64 span(const Quad& quad, int from, int to, int axis) const {
    return (f64)at(quad, to, axis) - at(quad, from, axis);
  }
  __device__ f64 turn(const Quad& quad, int i) const {
    return span(quad, i + 3, i, 0) * span(quad, i, i + 1, 1) - span(quad, i + 3, i, 1) * span(quad, i, i + 1, 0);
  }
  __device__ f64 area(const Quad& quad) const {
    return fabs(span(quad, 0, 2, 0) * span(quad, 1, 3, 1) - span(quad, 0, 2, 1) * span(quad, 1, 3, 0)) * 0.5;
  }

  __device__ Quad load(i32 index) const {
    Quad quad = {{}, index, 0b11100100};
    Box& box = quad.bounds;
    box = {at(quad, 0, 0), at(quad, 0, 1), at(quad, 0, 0), at(quad, 0, 1), settings.by_label ? labels[index] : 0};
    for (int corner = 1; corner < 4; ++corner) {
      f32 x = at(quad, corner, 0), y = at(quad, corner, 1);
      box = {fminf(box.x1, x), fminf(box.y1, y), fmaxf(box.x2, x), fmaxf(box.y2, y), box.label};
    }
    if (turn(quad, 0) * turn(quad, 2) < 0 && turn(quad, 1) * turn(quad, 3) < 0)
      quad.order = turn(quad, 0) * turn(quad, 1) < 0 ? 0b11011000 : 0b10110100;
    return quad;
  }

  __device__ bool suppresses(const Quad& a, const Quad& b) const {
    const Box &p = a.bounds, &q = b.bounds;
    if (p.label != q.label || fminf(p.x2, q.x2) <= fmaxf(p.x1, q.x1) || fminf(p.y2, q.y2) <= fmaxf(p.y1, q.y1))
      return false;
    f64 total = 0, size = 0;
#pragma unroll 1
    for (int pair = 0; pair < 16; ++pair) {
      const int i = pair / 4, j = pair % 4;
      const f32 ax = at(a, i, 0), ax2 = at(a, i + 1, 0), bx = at(b, j, 0), bx2 = at(b, j + 1, 0);
      const f64 left = fmaxf(fminf(ax, ax2), fminf(bx, bx2)), right = fminf(fmaxf(ax, ax2), fmaxf(bx, bx2));
      if (left >= right) continue;
      const f64 slope_a = span(a, i, i + 1, 1) / ((f64)ax2 - ax), slope_b = span(b, j, j + 1, 1) / ((f64)bx2 - bx);
      const f64 rise = (f64)at(a, i, 1) - at(b, j, 1);
      const f64 near = rise + ((left - ax) * slope_a - (left - bx) * slope_b);
      const f64 far = rise + ((right - ax) * slope_a - (right - bx) * slope_b), gap = fabs(near) + fabs(far);
      const f64 between = (right - left) * (near * far < 0 ? (near * near + far * far) / gap : gap);
      total += (ax < ax2) == (bx < bx2) ? between : -between;
      size += between;
    }
    const f64 area_a = area(a), area_b = area(b), shared = fmin(fabs(total) * 0.25, fmin(area_a, area_b));
    if (!(shared > 1e-13 * size)) return false;
    const f64 overlap = shared / ((area_a + area_b) - shared);
    return overlap > NEGLIGIBLE && (f32)overlap > settings.threshold;
  }
};

// Preparation

__device__ inline i64 grid_thread() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }

// A thread rounds one number to float32. A plain conversion would flush denormals, which the CPU keeps.
__global__ void narrow(const f64* wide, i64 count, f32* narrowed) {
  i64 i = grid_thread();
  if (i >= count) return;
  f64 value = wide[i];
  u32 sign = __double_as_longlong(value) < 0 ? 1u << 31 : 0;
  narrowed[i] = fabs(value) < 0x1p-126 ? __uint_as_float(sign | (u32)rint(fabs(value) * 0x1p149)) : (f32)value;
}

// Threads stride over the values, looking for NaN and infinity.
__global__ void check_finite(const f32* values, i64 count, i32* state) {
  bool found = false;
  for (i64 i = grid_thread(); i < count; i += (i64)gridDim.x * blockDim.x)
    found |= (__float_as_int(values[i]) & INFINITE_KEY) == INFINITE_KEY;
  if (found) atomicOr(&state[NOT_FINITE], 1);
}

// A thread makes the sort key of one box.
__global__ void make_keys(const f32* scores, Settings settings, i64* keys, i32* state) {
  i32 i = grid_thread();
  i64 key = i < settings.boxes ? sort_key(scores[i], i, settings.score_floor) : NO_KEY;
  if (i < settings.boxes) keys[i] = key;
  int candidates = __syncthreads_count(key != NO_KEY);
  if (threadIdx.x == 0 && candidates) atomicAdd(&state[CANDIDATES], candidates);
}

// Hard suppression

// Which of a warp's boxes are kept, given for each the earlier lanes that would suppress it. Every round settles at
// least one more lane, and the fixed point is the greedy answer.
__device__ inline u32 settle_warp(bool alive, u32 rivals) {
  u32 kept = __ballot_sync(FULL_WARP, alive), before;
  do {
    before = kept;
    kept = __ballot_sync(FULL_WARP, alive && !(rivals & before));
  } while (kept != before);
  return kept;
}

__device__ inline u32 lower_lanes() { return (1u << threadIdx.x % WARP) - 1; }

// Which of the 32 `items` that `among` names would suppress `candidate`.
template <class Rule>
__device__ inline u32 find_rivals(const Rule& rule, const typename Rule::Item* items, u32 among,
                                  const typename Rule::Item& candidate) {
  u32 rivals = 0;
  for (; among; among &= among - 1) {
    int lane = __ffs(among) - 1;
    rivals |= (u32)rule.suppresses(items[lane], candidate) << lane;
  }
  return rivals;
}

// A bitonic sort of one key a thread. The block's size is a power of two.
__device__ inline i64 sort_block(i64 key) {
  __shared__ i64 posted[MAX_BLOCK];
  for (u32 size = 2; size <= blockDim.x; size *= 2)
    for (u32 distance = size / 2; distance; distance /= 2) {
      i64 other;
      if (distance < WARP) {
        other = __shfl_xor_sync(FULL_WARP, key, distance);
      } else {
        posted[threadIdx.x] = key;
        __syncthreads();
        other = posted[threadIdx.x ^ distance];
        __syncthreads();
      }
      bool takes_lesser = !(threadIdx.x & distance) == !(threadIdx.x & size);
      if ((other < key) == takes_lesser) key = other;
    }
  return key;
}

// The whole of a small suppression in one block, since launches would cost more than the work. A thread holds one box.
template <class Rule>
__global__ void __launch_bounds__(MAX_BLOCK)
    suppress_few(const f32* values, const i64* labels, Settings settings, const f32* scores, i32* kept, i32* state) {
  __shared__ typename Rule::Item items[MAX_BLOCK];
  __shared__ u32 kept_bits[MAX_BLOCK / WARP];
  Rule rule = {values, labels, settings};
  i32 rank = threadIdx.x, warp = rank / WARP;
  i64 key = sort_block(rank < settings.boxes ? sort_key(scores[rank], rank, settings.score_floor) : NO_KEY);
  bool alive = key != NO_KEY;
  typename Rule::Item item = {};
  if (alive) items[rank] = item = rule.load((i32)key);
  i32 candidates = __syncthreads_count(alive), total = 0;
  u32 rivals = alive ? find_rivals(rule, items + warp * WARP, lower_lanes(), item) : 0;

  for (i32 turn = 0; turn * WARP < candidates && total < settings.limit; ++turn) {
    if (turn == warp) {
      u32 bits = settle_warp(alive, rivals);
      i32 place = total + __popc(bits & lower_lanes());
      if (bits >> rank % WARP & 1 && place < settings.limit) kept[place] = (i32)key;
      if (rank % WARP == 0) kept_bits[turn] = bits;
    }
    __syncthreads();
    if (alive && warp > turn) alive = !find_rivals(rule, items + turn * WARP, kept_bits[turn], item);
    total += __popc(kept_bits[turn]);
  }
  if (rank == 0) state[KEPT] = min(total, settings.limit);
}

// Larger suppressions take the sorted boxes a chunk at a time: the ranks from `first`, `size` at most.
// This is how many the chunk really has: none once the candidates are used up or the output is full.
__device__ inline i32 chunk_length(const i32* state, Settings settings, i32 first, i32 size) {
  return state[KEPT] < settings.limit ? min(size, state[CANDIDATES] - first) : 0;
}

// A thread tests one box of the chunk against a share of the boxes kept so far, and marks it in `dead`.
template <class Rule>
__global__ void test_against_kept(const f32* values, const i64* labels, Settings settings, const i64* keys, i32 first,
                                  i32 size, const i32* kept, const i32* state, u32* dead) {
  __shared__ typename Rule::Item tile[TILE];
  Rule rule = {values, labels, settings};
  i32 length = chunk_length(state, settings, first, size), count = state[KEPT], i = grid_thread();
  if ((i32)blockIdx.x * TILE >= length || (i32)blockIdx.y * TILE >= count) return;
  typename Rule::Item item = rule.load((i32)keys[first + min(i, length - 1)]);
  bool hit = false;
  for (i32 start = blockIdx.y * TILE; start < count; start += gridDim.y * TILE) {
    i32 filled = min(TILE, count - start);
    if ((i32)threadIdx.x < filled) tile[threadIdx.x] = rule.load(kept[start + threadIdx.x]);
    __syncthreads();
    for (i32 j = 0; j < filled && !hit; ++j) hit = rule.suppresses(tile[j], item);
    __syncthreads();
  }
  u32 hits = __ballot_sync(FULL_WARP, hit && i < length);
  if (threadIdx.x % WARP == 0 && hits) atomicOr(&dead[(first + i) / WARP], hits);
}

// A thread writes rivals[word][i]: which living boxes of the chunk's `word`-th 32 precede box i and would suppress it.
template <class Rule>
__global__ void test_within_chunk(const f32* values, const i64* labels, Settings settings, const i64* keys, i32 first,
                                  i32 size, const i32* state, const u32* dead, u32* rivals) {
  __shared__ typename Rule::Item tile[WARP];
  Rule rule = {values, labels, settings};
  i32 length = chunk_length(state, settings, first, size), word = blockIdx.y, i = grid_thread();
  if ((i32)blockIdx.x * TILE >= length || word * WARP >= min(length, (i32)(blockIdx.x + 1) * TILE)) return;
  i32 column = word * WARP + threadIdx.x;
  if (threadIdx.x < WARP && column < length) tile[threadIdx.x] = rule.load((i32)keys[first + column]);
  __syncthreads();
  if (i >= length || word > i / WARP || dead[(first + i) / WARP] >> i % WARP & 1) return;
  u32 among = ~dead[first / WARP + word] & (word == i / WARP ? lower_lanes() : FULL_WARP);
  rivals[word * size + i] = find_rivals(rule, tile, among, rule.load((i32)keys[first + i]));
}

// One block appends the chunk's survivors to `kept`. A thread holds one box, and there is one barrier for 32 boxes.
__global__ void __launch_bounds__(MAX_BLOCK) settle_chunk(Settings settings, const i64* keys, i32 first, i32 size,
                                                          const u32* dead, const u32* rivals, i32* kept, i32* state) {
  __shared__ u32 kept_bits[MAX_CHUNK / WARP];
  i32 length = chunk_length(state, settings, first, size), total = state[KEPT], warp = threadIdx.x / WARP;
  if (length <= 0) return;
  for (i32 start = 0; start < length && total < settings.limit; start += blockDim.x) {
    i32 i = start + threadIdx.x, settled = start / WARP, turns = (min((i32)blockDim.x, length - start) + WARP - 1) / WARP;
    bool alive = i < length && !(dead[(first + i) / WARP] >> i % WARP & 1);
    u32 hits = 0;
    if (alive)
      for (i32 word = 0; word < settled; ++word) hits |= rivals[word * size + i] & kept_bits[word];
    alive = alive && !hits;

    // Loaded ahead, so that no turn waits for global memory.
    u32 words[MAX_BLOCK / WARP];
#pragma unroll
    for (i32 turn = 0; turn < MAX_BLOCK / WARP; ++turn)
      words[turn] = alive && turn <= warp ? rivals[(settled + turn) * size + i] : 0;
    i32 place = 0;
#pragma unroll
    for (i32 turn = 0; turn < MAX_BLOCK / WARP; ++turn) {
      if (turn >= turns) break;
      if (turn == warp) {
        u32 bits = settle_warp(alive, words[turn]);
        place = total + __popc(bits & lower_lanes());
        if (threadIdx.x % WARP == 0) kept_bits[settled + turn] = bits;
      }
      __syncthreads();
      alive = alive && !(words[turn] & kept_bits[settled + turn]);
      total += __popc(kept_bits[settled + turn]);
    }
    if (alive && place < settings.limit) kept[place] = (i32)keys[first + i];
  }
  if (threadIdx.x == 0) state[KEPT] = min(total, settings.limit);
}

// Soft suppression

__device__ inline i64 least_in_warp(i64 key) {
  for (int distance = WARP / 2; distance; distance /= 2) key = min(key, __shfl_xor_sync(FULL_WARP, key, distance));
  return key;
}

// One block selects up to `steps` more boxes. In one pass a thread lowers its share of the `current` scores by the
// box selected last, and finds the best of them. A selected box has NaN there.
__global__ void __launch_bounds__(MAX_BLOCK)
    select_softly(const f32* values, const i64* labels, Settings settings, i32 linear, f32 scale, i32 steps,
                  f32* current, i32* kept, f32* kept_scores, i32* state) {
  __shared__ i64 warp_bests[2][MAX_BLOCK / WARP];  // Used in turn, which saves a second barrier.
  ByBoxes rule = {values, labels, settings};
  i32 count = state[KEPT], end = min(count + steps, settings.limit), lane = threadIdx.x % WARP;
  i32 last = count ? kept[count - 1] : -1;
  if (count == 0)
    for (i32 i = threadIdx.x; i < settings.boxes; i += blockDim.x)
      if (ordered_key(current[i]) < 0 && ordered_key(current[i]) > settings.score_floor)
        atomicOr(&state[NEGATIVE_SCORE], 1);
  if (count >= end) return;

  for (; count < end; ++count) {
    Box selected = rule.load(max(last, 0));
    i64 best = NO_KEY;
    for (i32 i = threadIdx.x; i < settings.boxes; i += blockDim.x) {
      f32 score = current[i];
      if (last >= 0 && ordered_key(score) > max(settings.score_floor, 0) && ordered_key(score) <= INFINITE_KEY) {
        f32 iou = similarity(selected, rule.load(i), IOU);
        if (iou > settings.threshold)
          current[i] = score = flushed(score * (linear ? 1.f - iou : portable_exp((scale * iou) * iou)));
      }
      best = min(best, sort_key(score, i, settings.score_floor));
    }
    best = least_in_warp(best);
    if (lane == 0) warp_bests[count % 2][threadIdx.x / WARP] = best;
    __syncthreads();
    best = least_in_warp(lane * WARP < (i32)blockDim.x ? warp_bests[count % 2][lane] : NO_KEY);
    if (best == NO_KEY) break;
    last = (i32)best;
    if (last % blockDim.x == threadIdx.x) {
      kept[count] = last;
      kept_scores[count] = current[last];
      current[last] = __int_as_float(INFINITE_KEY + 1);
    }
  }
  if (threadIdx.x == 0) state[KEPT] = count;
}
