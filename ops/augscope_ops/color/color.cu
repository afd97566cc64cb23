// NaN passes through both, as it does on the CPU.
template <class Real> __device__ inline Real at_most(Real x, Real limit) { return limit < x ? limit : x; }
template <class Real> __device__ inline Real at_least(Real x, Real limit) { return limit > x ? limit : x; }
template <class Real> __device__ inline Real distance(Real a, Real b) { return a < b ? b - a : a - b; }

template <class T> struct Precision { typedef f64 Real; };
template <> struct Precision<u8> { typedef f32 Real; };

// A thread changes one pixel. An item's settings are: sixths of a turn, saturation, value, unused, low, high.
template <class T>
__global__ void shift_hsv(const T* source, T* target, const f64* settings, i64 total, i64 pixels, i64 channels) {
  typedef typename Precision<T>::Real Real;
  const i64 pixel = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (pixel >= total) return;
  const f64* row = settings + pixel / pixels * 6;
  source += pixel * channels, target += pixel * channels;
  const bool is_neutral = row[0] == 0 && row[1] == 1 && row[2] == 1;
  for (i64 i = is_neutral ? 0 : 3; i < channels; ++i) target[i] = source[i];
  if (is_neutral) return;

  const Real turn = row[0], saturation = row[1], value = row[2], low = row[4], high = row[5];
  const Real red = widened(source[0]), green = widened(source[1]), blue = widened(source[2]);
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
    target[i] = narrowed<T>(at_most(at_least(colour, low), high));
  }
}

// A thread changes one element. An item's line is: factor, offset, low, high.
template <class T>
__global__ void rescale(const T* source, T* target, const f64* lines, i64 total, i64 item_size, i64 has_alpha) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= total) return;
  const f64* line = lines + i / item_size * 4;
  if ((line[0] == 1 && line[1] == 0) || (has_alpha && i % 4 == 3)) target[i] = source[i];
  else target[i] = narrowed<T>(at_most(at_least(widened(source[i]) * line[0] + line[1], line[2]), line[3]));
}

// A thread adds up one channel of one strand (see strands.py). A run is that many elements long.
template <class T>
__global__ void survey(const T* source, f64* figures, i64 total, i64 item_size, i64 tiles, i64 run, i64 steps) {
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
