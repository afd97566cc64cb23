// Kernels with one bug each, and sound ones that look much the same. All are launched as (x, y, n), where x and y
// have n elements. A comment marks each line that the emulator must name.

__device__ int global_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void sound_reversal(const i32* x, i32* y, i32 n) {
  __shared__ i32 tile[64];
  tile[threadIdx.x] = x[global_thread()];
  __syncthreads();
  y[global_thread()] = tile[63 - threadIdx.x];
}

__global__ void sound_warp_exchange(const i32* x, i32* y, i32 n) {
  __shared__ i32 tile[64];
  tile[threadIdx.x] = x[global_thread()];
  __syncwarp();
  y[global_thread()] = __shfl_down_sync(FULL_WARP, tile[threadIdx.x ^ 1], 2);
}

__global__ void sound_count(const i32* x, i32* y, i32 n) {
  atomicAdd(&y[0], 1);
  int odd = __syncthreads_count(x[global_thread()] % 2);
  if (threadIdx.x == 0) y[1 + blockIdx.x] = odd;
}

__global__ void sound_arithmetic(const i32* x, i32* y, i32 n) {
  f32 denormal = __int_as_float(x[1]), almost_one = 1.f + x[1] * 0x1p-13f;
  if (global_thread() == 0) y[0] = denormal > 0.f, y[1] = almost_one * almost_one - (1.f + 0x1p-12f) != 0.f;
}

__global__ void missing_barrier(const i32* x, i32* y, i32 n) {
  __shared__ i32 tile[64];
  tile[threadIdx.x] = x[global_thread()];
  y[global_thread()] = tile[0];  // missing_barrier
}

__global__ void tile_reused_too_soon(const i32* x, i32* y, i32 n) {
  __shared__ i32 tile[64];
  tile[threadIdx.x] = x[global_thread()];
  __syncthreads();
  y[global_thread()] = tile[0];
  if (threadIdx.x == 63) tile[0] = 0;  // tile_reused_too_soon
}

__global__ void warp_barrier_for_a_block(const i32* x, i32* y, i32 n) {
  __shared__ i32 tile[64];
  tile[threadIdx.x] = x[global_thread()];
  __syncwarp();
  y[global_thread()] = tile[threadIdx.x % WARP];  // warp_barrier_for_a_block
}

__global__ void missing_atomic(const i32* x, i32* y, i32 n) {
  if (threadIdx.x == 0) y[0] += 1;  // missing_atomic
}

__global__ void return_before_barrier(const i32* x, i32* y, i32 n) {
  if (threadIdx.x > 40) return;
  __syncthreads();
}

__global__ void divergent_ballot(const i32* x, i32* y, i32 n) {
  if (threadIdx.x % 2) y[global_thread()] = __ballot_sync(FULL_WARP, true);
}

__global__ void read_past_the_end(const i32* x, i32* y, i32 n) {
  y[global_thread()] = x[min(global_thread() + 1, n)];  // read_past_the_end
}

__global__ void write_before_the_start(const i32* x, i32* y, i32 n) {
  y[global_thread() - 1] = 0;  // write_before_the_start
}

__global__ void write_to_the_input(const i32* x, i32* y, i32 n) {
  ((i32*)x)[global_thread()] = 0;  // write_to_the_input
}

__global__ void shared_array_too_short(const i32* x, i32* y, i32 n) {
  __shared__ i32 tile[63];
  tile[threadIdx.x] = 0;  // shared_array_too_short
}

__global__ void shared_left_by_another_block(const i32* x, i32* y, i32 n) {
  __shared__ i32 value;
  if (global_thread() == 0) value = 1;
  __syncthreads();
  y[global_thread()] = value;  // shared_left_by_another_block
}

__global__ void misaligned_vector(const i32* x, i32* y, i32 n) {
  y[global_thread()] = ((const int4*)(x + 1))->w;  // misaligned_vector
}

__global__ void shift_by_the_width(const i32* x, i32* y, i32 n) {
  y[global_thread()] = (1u << (threadIdx.x % WARP + 1)) - 1;  // shift_by_the_width
}

__global__ void index_overflow(const i32* x, i32* y, i32 n) {
  y[global_thread()] = global_thread() * n * (1 << 20);  // index_overflow
}

__global__ void copy_by_address(const i64* addresses, i32* y) { y[threadIdx.x] = ((const i32*)addresses[0])[threadIdx.x]; }
