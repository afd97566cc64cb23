// How the resampling kernels place and blend pixels: the twin of warping/cpu.py.

constexpr int FRACTION_BITS = 24;
constexpr i64 ONE = 1 << FRACTION_BITS;

__device__ inline f32 mix_bytes(f32 a, f32 b, f32 share) { return a + (b - a) * share; }

// A neighbour that has no share may be NaN or infinite, and a flat area stays flat.
__device__ inline f64 mix(f64 a, f64 b, f64 share) { return share == 0 || a == b ? a : a * (1 - share) + b * share; }
