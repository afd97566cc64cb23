// What pixels are computed in: the twin of `real_type` in _values.py. It needs _numbers.cuh.

template <class T, bool = IS_FLOAT<T>> struct Pixel {
  typedef f32 Real;
  static __device__ Real read(T value) { return value; }
  static __device__ T written(Real value) { return (T)rintf(value); }
};

template <class T> struct Pixel<T, true> {
  typedef f64 Real;
  static __device__ Real read(T value) { return widened(value); }
  static __device__ T written(Real value) { return narrowed<T>(value); }
};

// NaN passes through, as it does on the CPU.
template <class Real> __device__ inline Real clipped(Real value, Real lowest, Real highest) {
  return value < lowest ? lowest : value > highest ? highest : value;
}
