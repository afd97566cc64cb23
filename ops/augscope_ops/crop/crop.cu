// TensorFlow's sampling loop, rounding for rounding and random word for random word. cpu.py is its twin.

struct Settings {
  u64 key;
  Block counter;
  i64 draws, boxes;
  f32 first_aspect, last_aspect, least_area, most_area;
  i32 max_attempts, stateless, own_sizes, own_covers;
};

struct Window {
  i32 y, x, height, width;  // All 0 if an attempt finds none.
};

struct Stream {
  u64 key;
  Block counter, unused;
  int left;

  __device__ u32 next_word() {
    if (left == 0) {
      unused = philox(key, counter);
      left = 4;
      if (++counter.low == 0) ++counter.high;
    }
    u32 word = unused.low;
    unused = {unused.low >> 32 | unused.high << 32, unused.high >> 32};
    --left;
    return word;
  }

  __device__ i32 below(u32 bound) {
    u32 unfair = bound & (bound - 1) ? 0xffffffffu % bound + 1 : 0, word;
    do word = next_word();
    while (word < unfair);
    return word % bound;
  }
};

// Round to an integer. Whatever is above `highest` is too large for any image, and must not overflow.
__device__ inline i64 whole(f32 number, f32 highest) { return number < highest ? rintf(number) : highest; }

__device__ inline i64 width_for(i64 height, f32 aspect) { return whole((f32)height * aspect, 0x1p32f); }

__device__ inline Window find_window(i32 rows, i32 columns, f32 aspect, f32 least, f32 most, Stream& stream) {
  i64 height = whole(sqrtf(least / aspect), 0x1p62f), tallest = whole(sqrtf(most / aspect), 0x1p62f);
  if (width_for(tallest, aspect) > columns) {
    tallest = (columns + 0.5 - (f64)1e-7f) / (f64)aspect;
    if (width_for(tallest, aspect) > columns) --tallest;
  }
  tallest = min(tallest, (i64)rows);
  height = height < tallest ? height + stream.below(tallest - height + 1) : tallest;
  if ((f32)(height * width_for(height, aspect)) < least) ++height;
  if ((f32)(height * width_for(height, aspect)) > most) --height;
  i64 width = width_for(height, aspect);
  f32 area = height * width;
  if (!(least <= area && area <= most && 0 < height && height <= rows && 0 < width && width <= columns)) return {};
  i32 y = height < rows ? stream.below(rows - height) : 0;
  i32 x = width < columns ? stream.below(columns - width) : 0;
  return {y, x, (i32)height, (i32)width};
}

// The share of a box that lies in the window, or -1 for a box of no area, which never counts.
__device__ inline f32 covered(Window window, i64 top, i64 left, i64 bottom, i64 right) {
  i64 area = (bottom - top) * (right - left);
  if (area < 1) return -1;
  i64 tall = min(bottom, (i64)window.y + window.height) - max(top, (i64)window.y);
  i64 wide = min(right, (i64)window.x + window.width) - max(left, (i64)window.x);
  return (f32)(tall > 0 && wide > 0 ? tall * wide : 0) / (f32)area;
}

// A thread makes one draw. `boxes` is followed by the share to cover: one for all draws, or one for each.
__global__ void draw_crops(Settings settings, const i64* __restrict__ sizes, const i64* __restrict__ seeds,
                           const f32* __restrict__ boxes, i32* begin, i32* size, float4* bboxes, i32* attempts,
                           bool* fell_back) {
  i64 row = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= settings.draws) return;
  Stream stream = {settings.key, settings.counter, {0, 0}, 0};
  if (settings.stateless) {
    Block mixed = philox(0x02461E293EC8F720ull, {(u64)seeds[2 * row], (u64)seeds[2 * row + 1]});
    stream.key = mixed.low, stream.counter = {0, mixed.high};
  } else {
    // Each call of the stateful op owns max_attempts blocks, however many it uses.
    stream.counter.low += row * settings.max_attempts;
    stream.counter.high += stream.counter.low < settings.counter.low;
  }
  const i64* own = sizes + (settings.own_sizes ? 2 * row : 0);
  const i32 rows = own[0], columns = own[1];
  const f32 tall = rows, wide = columns, cover = boxes[4 * settings.boxes + (settings.own_covers ? row : 0)];
  const f32 least = settings.least_area * wide * tall, most = settings.most_area * wide * tall;

  Window window;
  i32 attempt = 0;
  bool accepted = false;
  for (; attempt < settings.max_attempts && !accepted; ++attempt) {
    f32 share = (f32)(stream.next_word() & 0x7fffff) * 0x1p-23f;
    f32 aspect = share * (settings.last_aspect - settings.first_aspect) + settings.first_aspect;
    if (!(aspect > 0 && settings.least_area <= settings.most_area)) continue;
    window = find_window(rows, columns, aspect, least, most, stream);
    if (window.height == 0) continue;
    if (settings.boxes == 0) accepted = covered(window, 0, 0, rows, columns) >= cover;
    for (const f32* box = boxes; box != boxes + 4 * settings.boxes && !accepted; box += 4)
      accepted = covered(window, box[0] * tall, box[1] * wide, box[2] * tall, box[3] * wide) >= cover;
  }

  if (!accepted) window = {0, 0, rows, columns};
  begin[3 * row] = window.y, begin[3 * row + 1] = window.x, begin[3 * row + 2] = 0;
  size[3 * row] = window.height, size[3 * row + 1] = window.width, size[3 * row + 2] = -1;
  bboxes[row] = make_float4((f32)window.y / tall, (f32)window.x / wide, (f32)(window.y + window.height) / tall,
                            (f32)(window.x + window.width) / wide);
  attempts[row] = attempt, fell_back[row] = !accepted;
}
