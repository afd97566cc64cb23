// The one kernel of a file whose functions can share a launch. See `SharedKernels` in _launches.py.

template <auto body, class... Read> __device__ inline void unpack(const u64*, void (*)(), Read... read) { body(read...); }

// Each argument starts at a whole word.
template <auto body, class Next, class... Rest, class... Read>
__device__ inline void unpack(const u64* words, void (*)(Next, Rest...), Read... read) {
  unpack<body>(words + (sizeof(Next) + 7) / 8, (void (*)(Rest...))nullptr, read..., *(const Next*)words);
}

// A row of the grid makes one call of `body`. Its row of `table` has the blocks that it needs, and then its arguments.
template <auto body> __global__ void calls(const u64* __restrict__ table, i64 row_words) {
  const u64* row = table + blockIdx.y * row_words;
  if (blockIdx.x < row[0]) unpack<body>(row + 1, (decltype(body))nullptr);
}
