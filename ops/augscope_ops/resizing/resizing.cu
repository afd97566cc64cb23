// The source has any strides, in bytes. The target is contiguous.
struct Layout {
  u64 source;
  i64 strides[4], rows, columns, items, height, width, channels;
};

enum Method { NEAREST, LINEAR, BLOCKS, AREAS };

// A thread's pixel of the target, and one channel of its frame of the source.
template <class T> struct Place {
  i64 index, item, y, x, row_stride, column_stride;
  u64 plane;

  __device__ Place(const Layout& layout) : row_stride(layout.strides[1]), column_stride(layout.strides[2]) {
    index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    const i64 row = index / layout.width;
    item = row / layout.height, y = row - item * layout.height, x = index - row * layout.width;
    plane = layout.source + item * layout.strides[0];
  }

  __device__ T old(i64 row, i64 column) const { return *(const T*)(plane + row * row_stride + column * column_stride); }
};

// A thread copies the pixel under its centre. T is any type of the elements' size.
template <class T> __device__ void take_nearest(void* target, Layout layout) {
  Place<T> place(layout);
  if (place.item >= layout.items) return;
  const i64 row = (2 * place.y + 1) * layout.rows / (2 * layout.height);
  const i64 column = (2 * place.x + 1) * layout.columns / (2 * layout.width);
#pragma unroll 1
  for (i64 i = 0; i < layout.channels; ++i, place.plane += layout.strides[3])
    ((T*)target)[place.index * layout.channels + i] = place.old(row, column);
}

// The CPU computes float32 in single precision. Here it passes through double, which keeps its denormals.
template <class T, class Real> __device__ inline Real rounded(Real value) {
  if constexpr (IS_FLOAT<T>) return widened(narrowed<T>(value));
  else return value;
}

// With one rounding. Only where a denormal could take part does float32 go the long way, through double.
template <class T, class Real> __device__ inline Real fused(Real a, Real b, Real c) {
  if constexpr (sizeof(Real) == 4) return fmaf(a, b, c);
  else if (sizeof(T) == 8) return fma(a, b, c);
  else return fmin(fmin(fabs(a), fabs(b)), fabs(c)) < 0x1p-32 ? rounded<T>(a * b + c) : fmaf(a, b, c);
}

// Two old pixels, and how they are blended: the twin of bilinear.py.
template <class T> struct Neighbours {
  typedef typename Pixel<T>::Real Real;
  i64 before, after;
  Real share;

  __device__ Neighbours(i64 index, i64 old, i64 fresh, bool) {
    const f64 place = fmin(fmax((index + 0.5) * ((f64)old / fresh) - 0.5, 0.0), old - 1.0);
    before = (i64)place, after = min(before + 1, old - 1), share = rounded<T>((Real)(place - before));
  }

  __device__ Real mixed(Real a, Real b) const { return fused<T>(rounded<T>(b - a), share, a); }
  __device__ Real across(T a, T b) const { return mixed(Pixel<T>::read(a), Pixel<T>::read(b)); }
  __device__ T down(Real a, Real b) const { return Pixel<T>::written(mixed(a, b)); }
};

template <> struct Neighbours<u8> {
  i64 before, after;
  int first, second;

  __device__ Neighbours(i64 index, i64 old, i64 fresh, bool is_across) {
    const f32 place = (index + 0.5) * (1 / ((f64)fresh / old)) - 0.5, whole = floorf(place);
    const bool is_edge = whole < 0 || whole >= old - 1;
    const f32 share = is_edge && is_across ? 0 : place - whole;
    before = min(max((i64)whole, 0ll), old - 1), after = min((i64)whole + 1, old - 1);
    first = (int)rintf((1 - share) * 2048), second = (int)rintf(share * 2048);
  }

  __device__ int across(u8 a, u8 b) const { return (a * first + b * second) >> 4; }
  __device__ u8 down(int a, int b) const { return ((a * first >> 16) + (b * second >> 16) + 2) >> 2; }
};

// The mean of whole pixels. `group` is the number of channels that OpenCV is given together, and decides which halves it
// takes in its vector code. That rounds integers up, and adds floats row by row.
template <class T> __device__ T block_mean(const Place<T>& place, const Layout& layout, i64 group) {
  typedef typename Pixel<T>::Real Real;
  const i64 down = layout.rows / layout.height, across = layout.columns / layout.width, count = down * across;
  const auto old = [&](i64 at) { return place.old(place.y * down + at / across, place.x * across + at % across); };
  const auto add = [](Real a, Real b) { return rounded<T>(a + b); };
  const auto read = [&](i64 at) { return Pixel<T>::read(old(at)); };
  if (down == 2 && across == 2) {
    if constexpr (!IS_FLOAT<T>) {
      if (group != 2) return (old(0) + old(1) + old(2) + old(3) + 2) >> 2;
    } else if (sizeof(T) == 4 && (group == 4 || (group == 1 && place.x < layout.width / 4 * 4))) {
      return Pixel<T>::written(add(add(read(0), read(1)), add(read(2), read(3))) * 0.25);
    }
  }
  Real sum = 0;
  i64 at = 0;
  if constexpr (sizeof(T) == 1) {
    i64 exact = 0;
#pragma unroll 1
    for (; at < count; ++at) exact += old(at);
    sum = exact;
  }
#pragma unroll 1
  for (; at + 4 <= count; at += 4) sum = add(sum, add(add(add(read(at), read(at + 1)), read(at + 2)), read(at + 3)));
#pragma unroll 1
  for (; at < count; ++at) sum = add(sum, read(at));
  return Pixel<T>::written(sum * (1.f / count));
}

// The first old pixel under a new one, and the weights from there on: see `area_taps` in shrinking.py.
struct Taps {
  i64 first, count;
  const f32* weights;
};

template <class T> __device__ T area_mean(const Place<T>& place, Taps down, Taps across) {
  typedef typename Pixel<T>::Real Real;
  Real total = 0;
#pragma unroll 1
  for (i64 y = 0; y < down.count && down.weights[y] != 0; ++y) {
    Real sum = 0;
#pragma unroll 1
    for (i64 x = 0; x < across.count && across.weights[x] != 0; ++x)
      sum = rounded<T>(sum + rounded<T>(Pixel<T>::read(place.old(down.first + y, across.first + x)) * across.weights[x]));
    total = rounded<T>(total + rounded<T>(sum * down.weights[y]));
  }
  return Pixel<T>::written(total);
}

// A thread makes one pixel. One function has all methods, since the crops of a batch may each need another.
template <class T>
__device__ void interpolate(T* target, Layout layout, i64 method, const i64* tops, const f32* row_weights, i64 row_taps,
                            const i64* lefts, const f32* column_weights, i64 column_taps) {
  Place<T> place(layout);
  if (place.item >= layout.items) return;
  T* pixel = target + place.index * layout.channels;
  if (method == LINEAR) {
    const Neighbours<T> y(place.y, layout.rows, layout.height, false), x(place.x, layout.columns, layout.width, true);
    const auto stretched = [&](i64 row) { return x.across(place.old(row, x.before), place.old(row, x.after)); };
#pragma unroll 1
    for (i64 i = 0; i < layout.channels; ++i, place.plane += layout.strides[3])
      pixel[i] = y.down(stretched(y.before), stretched(y.after));
  } else if (method == BLOCKS) {
#pragma unroll 1
    for (i64 i = 0; i < layout.channels; ++i, place.plane += layout.strides[3])
      pixel[i] = block_mean(place, layout, min(layout.channels - i / 4 * 4, 4ll));
  } else {
    const Taps down = {tops[place.y], row_taps, row_weights + place.y * row_taps};
    const Taps across = {lefts[place.x], column_taps, column_weights + place.x * column_taps};
#pragma unroll 1
    for (i64 i = 0; i < layout.channels; ++i, place.plane += layout.strides[3]) pixel[i] = area_mean(place, down, across);
  }
}
