// NaN passes through both, as it does on the CPU.
template <class Real> __device__ inline Real at_most(Real x, Real limit) { return limit < x ? limit : x; }
template <class Real> __device__ inline Real at_least(Real x, Real limit) { return limit > x ? limit : x; }
template <class Real> __device__ inline Real distance(Real a, Real b) { return a < b ? b - a : a - b; }

// Bytes are computed in single precision throughout, since most cards are slow at double.
template <class T> struct Precision {
  typedef f64 Real;
  static __device__ Real read(T number) { return widened(number); }
  static __device__ T written(Real number) { return narrowed<T>(number); }
};
template <> struct Precision<u8> {
  typedef f32 Real;
  static __device__ Real read(u8 number) { return number; }
  static __device__ u8 written(Real number) { return (u8)rintf(number); }
};

// A warp changes one `stretch` of an item's pixels, and a thread every 32nd of those.
// An item's settings are: sixths of a turn, saturation, value, contrast, low, high.
template <class T>
__device__ void shift_hsv(const T* source, T* target, const f64* settings, i64 threads, i64 stretches, i64 stretch,
                          i64 pixels, i64 channels) {
  typedef Precision<T> Numbers;
  typedef typename Numbers::Real Real;
  const i64 thread = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= threads) return;
  const i64 item = thread / 32 / stretches, start = (thread / 32 - item * stretches) * stretch;
  const f64* row = settings + item * 6;
  const bool is_neutral = row[0] == 0 && row[1] == 1 && row[2] == 1;
  const Real turn = row[0], saturation = row[1], value = row[2], low = row[4], high = row[5];

  for (i64 pixel = start + thread % 32, stop = min(start + stretch, pixels); pixel < stop; pixel += 32) {
    const T* from = source + (item * pixels + pixel) * channels;
    T* to = target + (item * pixels + pixel) * channels;
#pragma unroll 1
    for (i64 i = is_neutral ? 0 : 3; i < channels; ++i) to[i] = from[i];
    if (is_neutral) continue;

    const Real red = Numbers::read(from[0]), green = Numbers::read(from[1]), blue = Numbers::read(from[2]);
    Real top = at_least(at_least(red, green), blue), chroma = top - at_most(at_most(red, green), blue);
    const Real rise = top == red ? green - blue : top == green ? blue - red : red - green;
    Real hue = rise / (chroma > 0 ? chroma : 1) + (turn + (top == red ? 0 : top == green ? 2 : 4));
    hue = hue < 0 ? hue + 6 : hue >= 6 ? hue - 6 : hue;
    const Real gain = top * value > high ? high / top : value;
    chroma = at_most(chroma * saturation, top - low) * gain;
    top = top * gain;
    const Real falls[] = {2 - distance<Real>(hue, 3), distance<Real>(hue, 2) - 1, distance<Real>(hue, 4) - 1};
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      const Real colour = top - chroma * at_most<Real>(at_least<Real>(falls[i], 0), 1);
      to[i] = Numbers::written(at_most(at_least(colour, low), high));
    }
  }
}

// A thread changes one element. An item's line is: factor, offset, low, high.
template <class T>
__device__ void rescale(const T* source, T* target, const f64* lines, i64 total, i64 item_size, i64 has_alpha) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= total) return;
  const f64* line = lines + i / item_size * 4;
  if ((line[0] == 1 && line[1] == 0) || (has_alpha && i % 4 == 3)) target[i] = source[i];
  else target[i] = narrowed<T>(at_most(at_least(widened(source[i]) * line[0] + line[1], line[2]), line[3]));
}

// A thread adds up one channel of one strand (see strands.py). A run is that many elements long.
template <class T>
__device__ void survey(const T* source, f64* figures, i64 total, i64 item_size, i64 tiles, i64 run, i64 steps) {
  const i64 strand = (i64)blockIdx.x * blockDim.x + threadIdx.x, tile = strand / run;
  if (strand >= total) return;
  const f64 infinity = __longlong_as_double(0x7ff0000000000000ll);
  const i64 first = tile % tiles * steps * run + strand % run, stop = min(first + steps * run, item_size);
  f64 sum = 0, count = 0, lowest = infinity, highest = -infinity;
  for (i64 i = first; i < stop; i += run) {
    const f64 number = widened(source[tile / tiles * item_size + i]);
    if (fabs(number) < infinity) sum += number, ++count, lowest = at_most(lowest, number), highest = at_least(highest, number);
  }
  figures[strand] = sum, figures[total + strand] = count;
  figures[2 * total + strand] = lowest, figures[3 * total + strand] = highest;
}

// A thread finds one item's mean grey from the `figures` of `survey`, and writes the line that `rescale` takes.
__device__ void contrast_lines(const f64* figures, const f64* settings, f64* lines, i64 items, i64 strands, i64 channels,
                               i64 colours, f64 red, f64 green, f64 blue) {
  const i64 item = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (item >= items) return;
  const f64 *sums = figures + item * strands * channels, *counts = sums + items * strands * channels;
  f64 grey = 0;
  for (i64 channel = 0; channel < colours; ++channel) {
    f64 sum = 0, count = 0;
    for (i64 at = channel; at < strands * channels; at += channels) sum += sums[at], count += counts[at];
    grey += sum / fmax(count, 1.0) * (colours != 3 ? 1 : channel == 0 ? red : channel == 1 ? green : blue);
  }
  const f64* row = settings + item * 6;
  f64* line = lines + item * 4;
  line[0] = row[3], line[1] = (1 - row[3]) * (colours == 3 ? grey : grey / colours), line[2] = row[4], line[3] = row[5];
}
