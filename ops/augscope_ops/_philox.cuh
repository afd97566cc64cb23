// Philox4x32-10, the twin of _philox.py.

// 128 bits: a counter, or four random words with the first one lowest.
struct Block {
  u64 low, high;
};

__device__ inline Block philox(u64 key, Block counter) {
  u32 k0 = key, k1 = key >> 32;
  u32 c0 = counter.low, c1 = counter.low >> 32, c2 = counter.high, c3 = counter.high >> 32;
#pragma unroll
  for (int turn = 0; turn < 10; ++turn) {
    u64 a = 0xD2511F53ull * c0, b = 0xCD9E8D57ull * c2;
    c0 = (u32)(b >> 32) ^ c1 ^ k0;
    c1 = b;
    c2 = (u32)(a >> 32) ^ c3 ^ k1;
    c3 = a;
    k0 += 0x9E3779B9u;
    k1 += 0xBB67AE85u;
  }
  return {(u64)c1 << 32 | c0, (u64)c3 << 32 | c2};
}
