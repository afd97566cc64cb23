// A thread scales one value. `lines` has each channel's gain, and then each one's offset.
template <class T>
__device__ void scale(const T* source, T* target, i64 total, i64 channels, const typename Pixel<T>::Real* lines,
                      typename Pixel<T>::Real lowest, typename Pixel<T>::Real highest) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= total) return;
  const i64 channel = i % channels;
  const auto value = Pixel<T>::read(source[i]) * lines[channel] + lines[channels + channel];
  target[i] = Pixel<T>::written(clipped(value, lowest, highest));
}

// A thread replaces one value by its entry in a table. Those may be signed.
template <class T> __device__ void look_up(const T* source, void* target, i64 total, const void* table) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < total) ((T*)target)[i] = ((const T*)table)[source[i]];
}

// The output function of SplitMix64.
__device__ inline u64 mixed(u64 word) {
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9ull;
  word = (word ^ word >> 27) * 0x94D049BB133111EBull;
  return word ^ word >> 31;
}

// A thread adds noise to one value. Four neighbours share a random word.
template <class T>
__device__ void add_normals(const T* source, T* target, i64 total, i64 channels,
                            const typename Pixel<T>::Real* deviations, const f32* quantiles,
                            typename Pixel<T>::Real lowest, typename Pixel<T>::Real highest, i64 seed) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= total) return;
  const u64 word = mixed(mixed(seed) + (u64)(i / 4 + 1) * 0x9E3779B97F4A7C15ull);
  const auto value = Pixel<T>::read(source[i]) + quantiles[word >> 16 * (i % 4) & 0xFFFF] * deviations[i % channels];
  target[i] = Pixel<T>::written(clipped(value, lowest, highest));
}

// The twin of `_power` in cpu.py.
__device__ inline f64 power(f64 share, f64 gamma) {
  constexpr f64 LN2 = 0.6931471805599453;
  constexpr i64 ROOT_OF_HALF_BITS = 0x3FE6A09E667F3BCDll, EXPONENT_ONE = 1ll << 52;
  const i64 bits = __double_as_longlong(share), exponent = (bits - ROOT_OF_HALF_BITS) >> 52;
  const f64 mantissa = __longlong_as_double(bits - exponent * EXPONENT_ONE);
  const f64 ratio = (mantissa - 1) / (mantissa + 1);
  f64 series = 0;
#pragma unroll
  for (int odd = 21; odd > 0; odd -= 2) series = series * (ratio * ratio) + 1.0 / odd;
  const f64 doublings = fmax(gamma * (exponent + ratio * series * (2 / LN2)), -1023.0);
  const f64 whole = rint(doublings), rest = (doublings - whole) * LN2;
  series = 1;
#pragma unroll
  for (int order = 13; order > 0; --order) series = series * (rest * (1.0 / order)) + 1;
  return series * __longlong_as_double(((i64)whole + 1023) * EXPONENT_ONE);
}

// A thread raises one value.
template <class T> __device__ void raise_shares(const T* source, T* target, i64 total, f64 top, f64 gamma) {
  const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= total) return;
  const f64 value = widened(source[i]), share = fabs(value) / top;
  target[i] = narrowed<T>(0x1p-1022 <= share && share <= 1 ? copysign(power(share, gamma) * top, value) : value);
}
