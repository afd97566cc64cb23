// The part of CUDA C++ that kernels may use, for g++. Like NVRTC, it offers no system header.
// expf, sinf and their like are left out on purpose: a GPU rounds them differently from the host.

#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))

// Accesses made by the emulator's own helpers are not the kernel's, so they go unchecked.
#define EMU_UNCHECKED __attribute__((no_sanitize("thread"), noinline)) static
#define EMU_LINE int line = __builtin_LINE()

typedef unsigned long long emu_word;
struct dim3 { unsigned x, y, z; };
constexpr int warpSize = 32;

extern "C" {
extern const dim3 threadIdx, blockIdx, blockDim, gridDim;  // Constant, as seen from one fiber.
int emu_barrier(int line, bool vote);
const emu_word* emu_warp_exchange(unsigned mask, emu_word value, int line, bool fence);
void emu_atomic(void* address, int size, void* caller);
int emu_lane();
float floorf(float), ceilf(float), truncf(float), rintf(float), roundf(float), sqrtf(float), fabsf(float);
float fminf(float, float), fmaxf(float, float), copysignf(float, float), fmaf(float, float, float);
double floor(double), ceil(double), trunc(double), rint(double), round(double), sqrt(double), fabs(double);
double fmin(double, double), fmax(double, double), copysign(double, double), fma(double, double, double);
}

// Vector types

#define EMU_VECTORS(name, T)                                                   \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                           \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };                     \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                   \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMU_VECTORS(uchar, unsigned char)
EMU_VECTORS(ushort, unsigned short)
EMU_VECTORS(int, int)
EMU_VECTORS(uint, unsigned)
EMU_VECTORS(float, float)
struct alignas(16) ulonglong2 { unsigned long long x, y; };

// Arithmetic and bits

template <class A, class B> auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> auto max(A a, B b) { return a > b ? a : b; }
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
template <class T> T abs(T a) { return a < 0 ? -a : a; }
template <class T> bool isnan(T a) { return __builtin_isnan(a); }
template <class T> bool isinf(T a) { return __builtin_isinf(a); }
template <class T> bool isfinite(T a) { return __builtin_isfinite(a); }

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline int __float_as_int(float a) { return __builtin_bit_cast(int, a); }
inline unsigned __float_as_uint(float a) { return __builtin_bit_cast(unsigned, a); }
inline float __int_as_float(int a) { return __builtin_bit_cast(float, a); }
inline float __uint_as_float(unsigned a) { return __builtin_bit_cast(float, a); }
inline long long __double_as_longlong(double a) { return __builtin_bit_cast(long long, a); }
inline double __longlong_as_double(long long a) { return __builtin_bit_cast(double, a); }

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(emu_word a) { return __builtin_popcountll(a); }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (emu_word)a * b >> 32; }
inline emu_word __umul64hi(emu_word a, emu_word b) { return (unsigned __int128)a * b >> 64; }
inline emu_word emu_join(unsigned low, unsigned high) { return (emu_word)high << 32 | low; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) { return emu_join(low, high) >> (n & 31); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) { return emu_join(low, high) << (n & 31) >> 32; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (emu_join(low, high) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

// Compare the lanes of two words; a lane of the result is all ones where the comparison holds.
#define EMU_PACKED_COMPARE(name, Lane, op)                                                  \
  inline unsigned name(unsigned a, unsigned b) {                                            \
    constexpr unsigned bits = 8 * sizeof(Lane), ones = (1u << bits) - 1;                    \
    unsigned result = 0;                                                                    \
    for (unsigned at = 0; at < 32; at += bits)                                              \
      if ((Lane)(a >> at) op (Lane)(b >> at)) result |= ones << at;                         \
    return result;                                                                          \
  }
#define EMU_PACKED_COMPARES(suffix, op)                     \
  EMU_PACKED_COMPARE(__vcmp##suffix##u4, unsigned char, op) \
  EMU_PACKED_COMPARE(__vcmp##suffix##s4, signed char, op)   \
  EMU_PACKED_COMPARE(__vcmp##suffix##u2, unsigned short, op) \
  EMU_PACKED_COMPARE(__vcmp##suffix##s2, short, op)
EMU_PACKED_COMPARES(gt, >)
EMU_PACKED_COMPARES(ge, >=)
EMU_PACKED_COMPARES(lt, <)
EMU_PACKED_COMPARES(le, <=)
EMU_PACKED_COMPARE(__vcmpeq4, unsigned char, ==)
EMU_PACKED_COMPARE(__vcmpne4, unsigned char, !=)
EMU_PACKED_COMPARE(__vcmpeq2, unsigned short, ==)
EMU_PACKED_COMPARE(__vcmpne2, unsigned short, !=)

// Unlike a cast, these conversions saturate.
inline int emu_saturate(float a) { return a != a ? 0 : a >= 0x1p31f ? 0x7fffffff : a <= -0x1p31f ? -0x7fffffff - 1 : (int)a; }
inline int __float2int_rn(float a) { return emu_saturate(rintf(a)); }
inline int __float2int_rz(float a) { return emu_saturate(truncf(a)); }
inline int __float2int_rd(float a) { return emu_saturate(floorf(a)); }
inline int __float2int_ru(float a) { return emu_saturate(ceilf(a)); }

// Memory

template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }
template <class T> void __stcs(T* address, T value) { *address = value; }

inline void* memcpy(void* to, const void* from, unsigned long size) {
  for (unsigned long i = 0; i < size; ++i) ((char*)to)[i] = ((const char*)from)[i];
  return to;
}

template <class T> struct emu_same { typedef T type; };
#define EMU_ATOMIC(name, result)                                                        \
  template <class T> EMU_UNCHECKED T name(T* address, typename emu_same<T>::type value) { \
    emu_atomic(address, sizeof(T), __builtin_return_address(0));                        \
    T old = *address;                                                                   \
    *address = result;                                                                  \
    return old;                                                                         \
  }
EMU_ATOMIC(atomicAdd, old + value)
EMU_ATOMIC(atomicOr, old | value)
EMU_ATOMIC(atomicAnd, old & value)
EMU_ATOMIC(atomicMin, value < old ? value : old)
EMU_ATOMIC(atomicMax, value > old ? value : old)
EMU_ATOMIC(atomicExch, value)

// Barriers and warp operations. Each passes on its source line, so that divergence is noticed.

inline void __syncthreads(EMU_LINE) { emu_barrier(line, false); }
inline int __syncthreads_count(bool vote, EMU_LINE) { return emu_barrier(line, vote); }
inline int __syncthreads_or(bool vote, EMU_LINE) { return emu_barrier(line, vote) != 0; }
inline int __syncthreads_and(bool vote, EMU_LINE) { return emu_barrier(line, !vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u, EMU_LINE) { emu_warp_exchange(mask, 0, line, true); }

EMU_UNCHECKED unsigned __ballot_sync(unsigned mask, bool vote, EMU_LINE) {
  const emu_word* votes = emu_warp_exchange(mask, vote, line, false);
  unsigned result = 0;
  for (int lane = 0; lane < 32; ++lane) result |= (unsigned)votes[lane] << lane;
  return result;
}
inline int __any_sync(unsigned mask, bool vote, EMU_LINE) { return __ballot_sync(mask, vote, line) != 0; }
inline int __all_sync(unsigned mask, bool vote, EMU_LINE) { return __ballot_sync(mask, !vote, line) == 0; }

// A lane that asks for one outside the warp gets its own value back.
template <class T> EMU_UNCHECKED T emu_shuffle(unsigned mask, T value, int source, int line) {
  emu_word word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  const emu_word* words = emu_warp_exchange(mask, word, line, false);
  if (source >= 0 && source < 32) __builtin_memcpy(&value, words + source, sizeof value);
  return value;
}
#define EMU_SHUFFLE(name, source)                                       \
  template <class T> T name(unsigned mask, T value, int n, EMU_LINE) {  \
    return emu_shuffle(mask, value, source, line);                      \
  }
EMU_SHUFFLE(__shfl_sync, n & 31)
EMU_SHUFFLE(__shfl_up_sync, emu_lane() - n)
EMU_SHUFFLE(__shfl_down_sync, emu_lane() + n)
EMU_SHUFFLE(__shfl_xor_sync, emu_lane() ^ n)

// Call a kernel from an array of argument addresses, as cuLaunchKernel does, and report its parameter types.

template <class T> EMU_UNCHECKED T emu_argument(void** addresses, int i) { return *(T*)addresses[i]; }
template <int... I> struct emu_indices {};
template <class... A, int... I> void emu_unpack(void (*kernel)(A...), void** addresses, emu_indices<I...>) {
  kernel(emu_argument<A>(addresses, I)...);
}
template <class... A> void emu_call(void (*kernel)(A...), void** addresses) {
  emu_unpack(kernel, addresses, emu_indices<__integer_pack(sizeof...(A))...>{});
}

struct emu_parameter { const char* name; long size; };
template <class T> constexpr const char* emu_type_name() { return __PRETTY_FUNCTION__; }
template <class... A> const emu_parameter* emu_parameters(void (*)(A...)) {
  static constexpr emu_parameter all[] = {{emu_type_name<A>(), sizeof(A)}..., {nullptr, 0}};
  return all;
}

// Shared variables are the library's zero-initialised data; its constants lie before them.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];
extern "C" void* emu_image(int part) { return part == 0 ? __ehdr_start : part == 1 ? __bss_start : _end; }
