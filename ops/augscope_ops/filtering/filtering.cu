__device__ inline i64 reflected(i64 index, i64 extent) {
  if (0 <= index && index < extent) return index;
  const i64 period = max(2 * extent - 2, 1ll);
  index = (index < 0 ? -index : index) % period;
  return min(index, period - index);
}

// Sums of the type u16 are in fixed point: see `sum_type` in taps.py.
template <class Sum, class T> __device__ inline Sum weighed(T value, Sum weight) {
  if constexpr (IS_FLOAT<Sum>) return (sizeof(Sum) == 8 ? (Sum)widened(value) : (Sum)value) * weight;
  else return (sizeof(T) == 1 ? 256u * value : value) * weight >> 16;
}

// The weighted sum of the neighbours of element `i`, in the order of the taps.
template <class T, class Sum>
__device__ Sum sum_around(const T* source, const i64* offsets, const Sum* weights, i64 taps, i64 i, i64 height,
                          i64 width, i64 channels) {
  const i64 pixel = i / channels, row = pixel / width, y = row % height, x = pixel - row * width;
  const T* plane = source + (row - y) * width * channels + (i - pixel * channels);
  Sum sum = 0;
#pragma unroll 1
  for (i64 tap = 0; tap < taps; ++tap) {
    const i64 neighbour = reflected(y + offsets[2 * tap], height) * width + reflected(x + offsets[2 * tap + 1], width);
    const Sum term = weighed(plane[neighbour * channels], weights[tap]);
    sum = tap ? sum + term : term;
  }
  return sum;
}

// A thread makes one sum of the first filter.
template <class T, class Sum>
__device__ void weigh_pixels(const T* source, Sum* sums, const i64* offsets, const Sum* weights, i64 taps, i64 total,
                             i64 height, i64 width, i64 channels) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < total) sums[i] = sum_around(source, offsets, weights, taps, i, height, width, channels);
}

// A thread makes one sum of the second filter, and rounds it. A filter of one tap changes nothing.
template <class T, class Sum>
__device__ void weigh_sums(const Sum* sums, T* target, const i64* offsets, const Sum* weights, i64 taps, i64 total,
                           i64 height, i64 width, i64 channels, i64 half) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= total) return;
  const Sum sum = taps == 1 ? sums[i] : sum_around(sums, offsets, weights, taps, i, height, width, channels);
  if constexpr (IS_FLOAT<Sum>) target[i] = Pixel<T>::written(sum);
  else target[i] = (sum + half) >> 8;
}
