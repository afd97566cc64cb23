// Triples are in the order of the array's axes: slices, rows and columns.
struct Layout {
  i64 extents[3], channels, nodes[3], axes, spacings[3];
};

__device__ inline f64 between(f64 first, f64 second, f64 share) { return first + (second - first) * share; }

// Where a pixel comes from: for each axis a pixel of the source, and the share of the way from there to the next.
struct Origin {
  i64 pixel[3];
  f32 share[3];

  __device__ Origin(i64 index, const f64* field, const Layout& layout, bool blend) {
    const i64 row = index / layout.extents[2], slice = row / layout.extents[1];
    const i64 own[] = {slice, row - slice * layout.extents[1], index - row * layout.extents[2]};
    i64 before[3], after[3], stride = layout.axes;
    f64 way[3];
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const i64 spacing = layout.spacings[axis], cell = own[axis] / spacing, last = layout.nodes[axis] - 1;
      before[axis] = min(cell, last) * stride;
      after[axis] = min(cell + 1, last) * stride;
      way[axis] = (own[axis] - cell * spacing) * (1.0 / spacing);
      stride *= layout.nodes[axis];
    }
    pixel[0] = slice, share[0] = 0;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      if (2 - axis >= layout.axes) continue;
      const auto deep = [&](i64 at) { return between(field[at + before[0]], field[at + after[0]], way[0]); };
      const auto down = [&](i64 at) { return between(deep(at + before[1]), deep(at + after[1]), way[1]); };
      const f64 place = (own[axis] + 0.5) + between(down(2 - axis + before[2]), down(2 - axis + after[2]), way[2]);
      const i64 fixed = (i64)rint(fmin(fmax(place, -2.0), layout.extents[axis] + 2.0) * ONE) - (blend ? ONE / 2 : 0);
      pixel[axis] = fixed >> FRACTION_BITS;
      share[axis] = (f32)(int)(fixed & (ONE - 1)) / ONE;
    }
  }

  // The pixel that lies so many slices, rows and columns further on, or the fill.
  template <class T>
  __device__ const T* at(const T* source, const T* fill, const Layout& layout, int slices, int rows, int columns) const {
    const u64 z = pixel[0] + slices, y = pixel[1] + rows, x = pixel[2] + columns;
    if (z >= (u64)layout.extents[0] || y >= (u64)layout.extents[1] || x >= (u64)layout.extents[2]) return fill;
    return source + ((z * layout.extents[1] + y) * layout.extents[2] + x) * layout.channels;
  }
};

// A thread copies one pixel. T is any type of the elements' size.
template <class T>
__device__ void copy_displaced(const void* source, void* target, const f64* field, const void* fill, Layout layout) {
  const i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= layout.extents[0] * layout.extents[1] * layout.extents[2]) return;
  const T* from = Origin(index, field, layout, false).at((const T*)source, (const T*)fill, layout, 0, 0, 0);
#pragma unroll 1
  for (i64 i = 0; i < layout.channels; ++i) ((T*)target)[index * layout.channels + i] = from[i];
}

// A thread blends one pixel.
template <class T>
__device__ void blend_displaced(const T* source, T* target, const f64* field, const T* fill, Layout layout) {
  const i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= layout.extents[0] * layout.extents[1] * layout.extents[2]) return;
  const Origin origin(index, field, layout, true);
  const auto blend = [](auto a, auto b, f32 share) {
    if constexpr (sizeof(T) == 1) return mix_bytes(a, b, share);
    else return mix(widened(a), widened(b), share);
  };
#pragma unroll 1
  for (i64 i = 0; i < layout.channels; ++i) {
    const auto along_row = [&](int slices, int rows) {
      const T *left = origin.at(source, fill, layout, slices, rows, 0);
      const T *right = origin.at(source, fill, layout, slices, rows, 1);
      return blend(left[i], right[i], origin.share[2]);
    };
    const auto in_slice = [&](int slices) { return blend(along_row(slices, 0), along_row(slices, 1), origin.share[1]); };
    const auto value = origin.share[0] == 0 ? in_slice(0) : blend(in_slice(0), in_slice(1), origin.share[0]);
    target[index * layout.channels + i] = narrowed<T>(value);
  }
}
