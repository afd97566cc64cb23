// Moves of raw bytes. A thread writes one chunk: 16 bytes that start at a multiple of 16 in the target's memory.

constexpr int CHUNK = 16;

// Whether load_chunk may read the chunk that is `offset` bytes into a run of `size` readable ones.
template <class Index> __device__ inline bool can_load_chunk(const u8* chunk, Index offset, Index size) {
  int before = (u64)chunk % 4;
  return offset >= before && offset - before + (before ? CHUNK + 4 : CHUNK) <= size;
}

// Read 16 bytes at any address. If that is no multiple of 4, up to 3 bytes on either side are read too.
__device__ inline uint4 load_chunk(const u8* chunk) {
  if ((u64)chunk % CHUNK == 0) return *(const uint4*)chunk;
  int before = (u64)chunk % 4;
  const u32* words = (const u32*)(chunk - before);
  u32 a = words[0], b = words[1], c = words[2], d = words[3], e = before ? words[4] : 0, shift = 8 * before;
  return make_uint4(__funnelshift_r(a, b, shift), __funnelshift_r(b, c, shift), __funnelshift_r(c, d, shift),
                    __funnelshift_r(d, e, shift));
}
