struct Layout {
  i64 pixels, height, width, source_height, source_width, channels;  // Pixels are those of the whole output.
  i64 per_item;
  f64 highest;
};

constexpr int FRACTION_BITS = 24;
constexpr i64 ONE = 1 << FRACTION_BITS;

// Where the centre of an output pixel comes from, in fixed point, and the item that it reads.
template <class T> struct Origin {
  const T *item, *fill;
  i64 x, y;

  __device__ Origin(const void* source, const f64* inverses, const void* colour, const Layout& layout, i64 pixel) {
    const i64 row = pixel / layout.width, index = row / layout.height;
    const f64* m = inverses + (layout.per_item ? 9 * index : 0);
    const f64 across = pixel - row * layout.width + 0.5, down = row - index * layout.height + 0.5;
    const f64 divisor = across * m[6] + (m[7] * down + m[8]);
    f64 u = across * m[0] + (m[1] * down + m[2]), v = across * m[3] + (m[4] * down + m[5]);
    if (divisor > 0 && divisor != 1) u /= divisor, v /= divisor;
    if (!(divisor > 0 && -2 < u && u < layout.source_width + 2 && -2 < v && v < layout.source_height + 2)) u = v = -2;
    x = (i64)rint(u * ONE), y = (i64)rint(v * ONE);
    item = (const T*)source + index * layout.source_height * layout.source_width * layout.channels;
    fill = (const T*)colour;
  }

  __device__ const T* at(const Layout& layout, i64 column, i64 row) const {
    const bool inside = 0 <= column && column < layout.source_width && 0 <= row && row < layout.source_height;
    return inside ? item + (row * layout.source_width + column) * layout.channels : fill;
  }
};

// A thread copies one pixel. T is any type of the elements' size.
template <class T>
__global__ void copy_nearest(const void* source, void* target, const f64* inverses, const void* fill, Layout layout) {
  const i64 pixel = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (pixel >= layout.pixels) return;
  const Origin<T> origin(source, inverses, fill, layout, pixel);
  const T* from = origin.at(layout, origin.x >> FRACTION_BITS, origin.y >> FRACTION_BITS);
  for (i64 i = 0; i < layout.channels; ++i) ((T*)target)[pixel * layout.channels + i] = from[i];
}

__device__ inline f32 mix_bytes(f32 a, f32 b, f32 share) { return a + (b - a) * share; }

// A neighbour that has no share may be NaN or infinite, and a flat area stays flat.
__device__ inline f64 mix(f64 a, f64 b, f64 share) { return share == 0 || a == b ? a : a * (1 - share) + b * share; }

// A thread blends one pixel.
template <class T>
__global__ void blend_linear(const void* source, void* target, const f64* inverses, const void* fill, Layout layout) {
  const i64 pixel = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (pixel >= layout.pixels) return;
  const Origin<T> origin(source, inverses, fill, layout, pixel);
  const i64 u = origin.x - ONE / 2, v = origin.y - ONE / 2, x = u >> FRACTION_BITS, y = v >> FRACTION_BITS;
  const f32 across = (f32)(u & (ONE - 1)) / ONE, down = (f32)(v & (ONE - 1)) / ONE;
  const bool is_outside = x < -1 || x >= layout.source_width || y < -1 || y >= layout.source_height;
  const T *a = origin.at(layout, x, y), *b = origin.at(layout, x + 1, y);
  const T *c = origin.at(layout, x, y + 1), *d = origin.at(layout, x + 1, y + 1);
  T* result = (T*)target + pixel * layout.channels;
#pragma unroll 1
  for (i64 i = 0; i < layout.channels; ++i) {
    if (is_outside) {
      result[i] = origin.fill[i];
    } else if (layout.highest == 255) {
      result[i] = (T)rintf(mix_bytes(mix_bytes(a[i], b[i], across), mix_bytes(c[i], d[i], across), down));
    } else {
      const f64 blend = mix(mix(widened(a[i]), widened(b[i]), across), mix(widened(c[i]), widened(d[i]), across), down);
      result[i] = narrowed<T>(IS_FLOAT<T> ? blend : fmin(blend, layout.highest));
    }
  }
}
