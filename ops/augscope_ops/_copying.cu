// Arrays here are views of up to five axes, with any strides. The last axis holds a pixel's channels.
struct Extents {
  i64 pixels, axes[5];
};

struct Strides {
  i64 bytes[5];
};

// A thread's pixel. It has none if `exists` is false.
struct Place {
  i64 index[4];
  bool exists;

  __device__ Place(const Extents& extents) {
    i64 rest = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    exists = rest < extents.pixels;
#pragma unroll
    for (int axis = 3; axis >= 0; --axis) {
      const i64 extent = extents.axes[axis], outer = rest < extent ? 0 : rest / extent;
      index[axis] = rest - outer * extent;
      rest = outer;
    }
  }

  template <class T> __device__ T& in(u64 origin, const Strides& strides, i64 channel) const {
    i64 offset = channel * strides.bytes[4];
#pragma unroll
    for (int axis = 0; axis < 4; ++axis) offset += index[axis] * strides.bytes[axis];
    return *(T*)(origin + offset);
  }
};

// A thread copies one pixel. T is any type of the elements' size.
template <class T> __device__ void copy_pixels(Extents extents, u64 target, Strides to, u64 source, Strides from) {
  const Place place(extents);
#pragma unroll 1
  for (i64 i = 0; place.exists && i < extents.axes[4]; ++i) place.in<T>(target, to, i) = place.in<const T>(source, from, i);
}

// A thread sets one pixel to the value in the low bytes of `bits`.
template <class T> __device__ void fill_pixels(Extents extents, u64 target, Strides to, u64 bits) {
  const Place place(extents);
#pragma unroll 1
  for (i64 i = 0; place.exists && i < extents.axes[4]; ++i) place.in<T>(target, to, i) = (T)bits;
}

// A thread takes one pixel from `then` if its flag is set, and else from `otherwise`.
template <class T>
__device__ void select_pixels(Extents extents, u64 target, Strides to, u64 flags, Strides of_flags, u64 then,
                              Strides of_then, u64 otherwise, Strides of_otherwise) {
  const Place place(extents);
#pragma unroll 1
  for (i64 i = 0; place.exists && i < extents.axes[4]; ++i) {
    const bool is_set = place.in<const bool>(flags, of_flags, i);
    place.in<T>(target, to, i) = is_set ? place.in<const T>(then, of_then, i) : place.in<const T>(otherwise, of_otherwise, i);
  }
}

// A thread mixes one pixel.
template <class T>
__device__ void mix_pixels(Extents extents, u64 target, Strides to, u64 under, Strides of_under, u64 over,
                           Strides of_over, f64 opacity) {
  const Place place(extents);
#pragma unroll 1
  for (i64 i = 0; place.exists && i < extents.axes[4]; ++i) {
    const f64 first = widened(place.in<const T>(under, of_under, i)), second = widened(place.in<const T>(over, of_over, i));
    place.in<T>(target, to, i) = narrowed<T>(first * (1 - opacity) + second * opacity);
  }
}

// A thread copies one pixel, and replaces each value that is the first of one of `pairs` by the second.
template <class T>
__device__ void replace_values(Extents extents, u64 target, Strides to, u64 source, Strides from, const void* pairs,
                               i64 count) {
  const Place place(extents);
#pragma unroll 1
  for (i64 i = 0; place.exists && i < extents.axes[4]; ++i) {
    const T old = place.in<const T>(source, from, i);
    T value = old;
#pragma unroll 1
    for (i64 pair = 0; pair < count; ++pair)
      if (((const T*)pairs)[2 * pair] == old) value = ((const T*)pairs)[2 * pair + 1];
    place.in<T>(target, to, i) = value;
  }
}
