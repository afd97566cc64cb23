// Put in front of every kernel file. NVRTC has no standard headers, so the types are spelled out here.
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

// Half precision travels as its bits.
struct f16 {
  u16 bits;
};

constexpr int WARP = 32;
constexpr u32 FULL_WARP = 0xffffffffu;

// An integer that orders as the float does, with -0 equal to +0. NaN lies beyond the infinity of its sign.
// CuPy makes float comparisons treat denormals as zero; comparing these keys does not.
__device__ inline i32 ordered_key(f32 value) {
  i32 bits = __float_as_int(value);
  return bits < 0 ? -(bits & 0x7fffffff) : bits;
}
