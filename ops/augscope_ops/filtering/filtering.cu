__device__ inline i64 reflected(i64 index, i64 extent) {
  if (0 <= index && index < extent) return index;
  const i64 period = max(2 * extent - 2, 1ll);
  index = (index < 0 ? -index : index) % period;
  return min(index, period - index);
}

// The weighted sum of the neighbours of element `i`, in the order of the taps.
template <class T, class Real>
__device__ Real weighed(const T* source, const i64* offsets, const Real* weights, i64 taps, i64 i, i64 height,
                        i64 width, i64 channels) {
  const i64 pixel = i / channels, row = pixel / width, y = row % height, x = pixel - row * width;
  const T* plane = source + (row - y) * width * channels + (i - pixel * channels);
  Real sum = -0.0;  // Adding anything to this leaves all its bits.
#pragma unroll 1
  for (i64 tap = 0; tap < taps; ++tap) {
    const i64 neighbour = reflected(y + offsets[2 * tap], height) * width + reflected(x + offsets[2 * tap + 1], width);
    const T value = plane[neighbour * channels];
    sum += (sizeof(Real) == 8 ? (Real)widened(value) : (Real)value) * weights[tap];
  }
  return sum;
}

// A thread makes one sum of the first filter.
template <class T>
__global__ void weigh_pixels(const T* source, typename Pixel<T>::Real* sums, const i64* offsets,
                             const typename Pixel<T>::Real* weights, i64 taps, i64 total, i64 height, i64 width,
                             i64 channels) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < total) sums[i] = weighed(source, offsets, weights, taps, i, height, width, channels);
}

// A thread makes one sum of the second filter, and rounds it.
template <class T>
__global__ void weigh_sums(const typename Pixel<T>::Real* sums, T* target, const i64* offsets,
                           const typename Pixel<T>::Real* weights, i64 taps, i64 total, i64 height, i64 width,
                           i64 channels) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < total) target[i] = Pixel<T>::written(weighed(sums, offsets, weights, taps, i, height, width, channels));
}
