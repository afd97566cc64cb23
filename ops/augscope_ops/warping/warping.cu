struct Layout {
  i64 threads, stretches, stretch;  // A warp takes one of a row's `stretches`, each of so many pixels.
  i64 height, width, source_height, source_width, channels;
  i64 per_item;
  f64 highest;
};

// A thread's pixels, which are every 32nd of a stretch, and where their centres come from. What they share is worked
// out once, since most cards are slow at double precision and at dividing long integers.
template <class T> struct Stretch {
  const T *item, *fill;
  T* row;
  int first, stop;
  f64 u_step, v_step, divisor_step, u_start, v_start, divisor_start, u_limit, v_limit;
  bool is_affine;

  __device__ Stretch(const void* source, void* target, const f64* inverses, const void* colour, const Layout& layout,
                     i64 thread) {
    const i64 number = thread / 32, line = number / layout.stretches, index = line / layout.height;
    const i64 start = (number - line * layout.stretches) * layout.stretch;
    first = start + thread % 32, stop = min(start + layout.stretch, layout.width);
    const f64* m = inverses + (layout.per_item ? 9 * index : 0);
    const f64 down = line - index * layout.height + 0.5;
    u_step = m[0], v_step = m[3], divisor_step = m[6];
    u_start = m[1] * down + m[2], v_start = m[4] * down + m[5], divisor_start = m[7] * down + m[8];
    u_limit = layout.source_width + 2, v_limit = layout.source_height + 2;
    is_affine = divisor_step == 0 && divisor_start == 1;
    item = (const T*)source + index * layout.source_height * layout.source_width * layout.channels;
    row = (T*)target + line * layout.width * layout.channels;
    fill = (const T*)colour;
  }

  // In fixed point.
  __device__ void origin(int column, i64& x, i64& y) const {
    const f64 across = column + 0.5;
    f64 u = across * u_step + u_start, v = across * v_step + v_start;
    if (!is_affine) {
      const f64 divisor = across * divisor_step + divisor_start;
      if (divisor > 0) u /= divisor, v /= divisor;
      else u = v = -2;
    }
    if (!(-2 < u && u < u_limit && -2 < v && v < v_limit)) u = v = -2;
    x = (i64)rint(u * ONE), y = (i64)rint(v * ONE);
  }

  __device__ const T* at(const Layout& layout, i64 x, i64 y) const {
    const bool inside = 0 <= x && x < layout.source_width && 0 <= y && y < layout.source_height;
    return inside ? item + (y * layout.source_width + x) * layout.channels : fill;
  }
};

// A thread copies the pixels of its `Stretch`. T is any type of the elements' size.
template <class T>
__device__ void copy_nearest(const void* source, void* target, const f64* inverses, const void* fill, Layout layout) {
  const i64 thread = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= layout.threads) return;
  const Stretch<T> own(source, target, inverses, fill, layout, thread);
  for (int column = own.first; column < own.stop; column += 32) {
    i64 x, y;
    own.origin(column, x, y);
    const T* from = own.at(layout, x >> FRACTION_BITS, y >> FRACTION_BITS);
#pragma unroll 1
    for (i64 i = 0; i < layout.channels; ++i) own.row[column * layout.channels + i] = from[i];
  }
}

// A thread blends the pixels of its `Stretch`.
template <class T>
__device__ void blend_linear(const void* source, void* target, const f64* inverses, const void* fill, Layout layout) {
  const i64 thread = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= layout.threads) return;
  const Stretch<T> own(source, target, inverses, fill, layout, thread);
  const bool is_bytes = sizeof(T) == 1 && layout.highest == 255;
  for (int column = own.first; column < own.stop; column += 32) {
    i64 u, v;
    own.origin(column, u, v);
    u -= ONE / 2, v -= ONE / 2;
    const i64 x = u >> FRACTION_BITS, y = v >> FRACTION_BITS;
    const f32 across = (f32)(int)(u & (ONE - 1)) / ONE, down = (f32)(int)(v & (ONE - 1)) / ONE;
    const bool is_outside = x < -1 || x >= layout.source_width || y < -1 || y >= layout.source_height;
    const T *a = own.at(layout, x, y), *b = own.at(layout, x + 1, y);
    const T *c = own.at(layout, x, y + 1), *d = own.at(layout, x + 1, y + 1);
    T* result = own.row + column * layout.channels;
#pragma unroll 1
    for (i64 i = 0; i < layout.channels; ++i) {
      if (is_outside) {
        result[i] = own.fill[i];
      } else if (is_bytes) {
        result[i] = (T)rintf(mix_bytes(mix_bytes(a[i], b[i], across), mix_bytes(c[i], d[i], across), down));
      } else {
        const f64 top = mix(widened(a[i]), widened(b[i]), across), bottom = mix(widened(c[i]), widened(d[i]), across);
        const f64 blend = mix(top, bottom, down);
        result[i] = narrowed<T>(IS_FLOAT<T> ? blend : fmin(blend, layout.highest));
      }
    }
  }
}
