// Elements to and from double precision. CuPy makes conversions flush float32's denormals, which the CPU keeps.

template <class T> constexpr bool IS_FLOAT = (T)0.5 != 0;

template <class T> __device__ inline f64 widened(T number) { return number; }

template <> __device__ inline f64 widened(f32 number) {
  u32 bits = __float_as_uint(number);
  return bits & 0x7f800000 ? (f64)number : (bits >> 31 ? -0x1p-149 : 0x1p-149) * (bits & 0x7fffff);
}

// For an integer type the number must lie in its range. Halves round to even.
template <class T> __device__ inline T narrowed(f64 number) { return IS_FLOAT<T> ? (T)number : (T)rint(number); }

template <> __device__ inline f32 narrowed(f64 number) {
  if (!(fabs(number) < 0x1p-126)) return (f32)number;
  return __uint_as_float((__double_as_longlong(number) < 0 ? 0x80000000u : 0) | (u32)rint(fabs(number) * 0x1p149));
}
