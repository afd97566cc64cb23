// Runs a grid on the host: one fiber for each CUDA thread, one block at a time.
//
// Kernels are built with -fsanitize=thread and parts of -fsanitize=undefined, but linked against the hooks at the end
// of this file, so every load and store passes through `touch`. Races are found from which accesses a barrier
// separates, and so do not depend on the order in which the fibers happen to run.
#include <ucontext.h>

#include <cfenv>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct dim3 { unsigned x, y, z; };

// Memory that a launch may use. Mirrored in launch.py, as is Report.
struct Region {
  char* start;
  uint64_t size;
  char* written;  // One flag for each byte; null for shared memory.
  uint64_t writable;
};

struct Report {
  uint64_t bytes_read, bytes_written;  // Of global memory.
  void* fault_address;
  char fault[256];
};

extern "C" { dim3 threadIdx, blockIdx, blockDim, gridDim; }

namespace {

constexpr unsigned WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 64 << 10;

struct Access { uint32_t time; uint16_t thread; bool atomic; };  // Time 0 is never.
struct History { Access write, reads[2]; };                      // Of one byte.
struct Buffer : Region { History* history; };

enum class State { ready, at_barrier, at_warp_operation, returned };
struct Fiber {
  jmp_buf start, parked;
  State state;
  bool fresh, fence;
  int line;
  dim3 index;
};

alignas(16) char stacks[MAX_THREADS][STACK_BYTES];
Fiber fibers[MAX_THREADS];
jmp_buf scheduler, abort_launch;
unsigned thread;  // The one that is running.

void (*kernel)(void**);
void** arguments;
Report* report;
std::vector<Buffer> buffers;  // The first is shared memory.
char* constants;              // They reach from here to shared memory.

// The clock ticks whenever accesses become ordered.
uint32_t now, block_began, last_barrier, last_warp_fence[MAX_THREADS / WARP];
uint64_t offered[MAX_THREADS], exchanged[MAX_THREADS];
int votes, last_votes;

template <class... Values> [[noreturn]] void fail(void* address, const char* format, Values... values) {
  report->fault_address = address;
  snprintf(report->fault, sizeof report->fault, format, values...);
  _longjmp(abort_launch, 1);
}

// Fibers. Switching with setjmp is many times faster than swapcontext, which makes a system call.

void park(State state, int line) {
  fibers[thread].state = state;
  fibers[thread].line = line;
  if (!_setjmp(fibers[thread].parked)) _longjmp(scheduler, 1);
}

void fiber_main() {
  if (!_setjmp(fibers[thread].start)) _longjmp(scheduler, 1);
  kernel(arguments);
  park(State::returned, 0);
}

__attribute__((noinline)) void create_fiber() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[thread], 0, STACK_BYTES};
  makecontext(&context, fiber_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) void resume_fiber() {
  Fiber& fiber = fibers[thread];
  threadIdx = fiber.index;
  jmp_buf& target = fiber.fresh ? fiber.start : fiber.parked;
  fiber.fresh = false;
  if (!_setjmp(scheduler)) _longjmp(target, 1);
}

// Scheduling

// Run the threads `first` to `end` until each has returned or waits at a barrier.
void run_warp(unsigned first, unsigned end) {
  while (true) {
    unsigned waiting = 0, together = 0;
    for (thread = first; thread < end; ++thread) {
      if (fibers[thread].state == State::ready) resume_fiber();
      if (fibers[thread].state != State::at_warp_operation) continue;
      ++waiting;
      together += fibers[thread].line == fibers[first].line;
    }
    if (!waiting) return;
    if (together != WARP) fail(nullptr, "divergent warp operation: %u of 32 lanes arrived together", together);
    if (fibers[first].fence) last_warp_fence[first / WARP] = ++now;
    for (unsigned t = first; t < end; ++t) {
      exchanged[t] = offered[t];
      fibers[t].state = State::ready;
    }
  }
}

void run_block() {
  unsigned count = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned t = 0; t < count; ++t) {
    fibers[t].fresh = true;
    fibers[t].index = {t % blockDim.x, t / blockDim.x % blockDim.y, t / blockDim.x / blockDim.y};
  }
  block_began = now + 1;
  do {
    last_barrier = ++now;
    last_votes = votes;
    votes = 0;
    for (unsigned t = 0; t < count; ++t) fibers[t].state = State::ready;
    for (unsigned first = 0; first < count; first += WARP) run_warp(first, first + WARP < count ? first + WARP : count);
    for (unsigned t = 0; t < count; ++t)
      if (fibers[t].line != fibers[0].line)
        fail(nullptr, "divergent barrier: lines %d and %d (0 is a return)", fibers[0].line, fibers[t].line);
  } while (fibers[0].state != State::returned);
}

// Checking

// Whether nothing orders `earlier` before what the running thread does now.
inline bool concurrent(Access earlier, bool shared) {
  if (earlier.time < block_began) return earlier.time && !shared;
  if (earlier.time < last_barrier || earlier.thread == thread) return false;
  return earlier.thread / WARP != thread / WARP || earlier.time >= last_warp_fence[thread / WARP];
}

enum class Kind { read, write, atomic };

inline void touch_buffer(Buffer& buffer, uint64_t offset, uint64_t size, Kind kind, void* caller) {
  bool shared = !buffer.written, atomic = kind == Kind::atomic;
  const char* space = shared ? "shared" : "global";
  if (!shared) (kind == Kind::read ? report->bytes_read : report->bytes_written) += size;
  if (!buffer.writable && kind != Kind::read) fail(caller, "write to a const argument%s", "");
  if (buffer.writable && !buffer.history) buffer.history = (History*)calloc(buffer.size, sizeof(History));
  Access access = {now, (uint16_t)thread, atomic};
  for (uint64_t at = offset; at < offset + size; ++at) {
    if (kind != Kind::write && !(shared ? buffer.history[at].write.time >= block_began : buffer.written[at]))
      fail(caller, "read of unwritten %s memory", space);
    if (!buffer.writable) continue;
    History& history = buffer.history[at];
    if (concurrent(history.write, shared) && !(atomic && history.write.atomic))
      fail(caller, "race on %s memory: thread %u wrote it", space, history.write.thread);
    if (kind == Kind::read) {
      // Two readers are enough: a later writer can be only one of them.
      history.reads[concurrent(history.reads[0], shared)] = access;
      continue;
    }
    for (Access read : history.reads)
      if (concurrent(read, shared)) fail(caller, "race on %s memory: thread %u read it", space, read.thread);
    history.write = access;
    if (!shared) buffer.written[at] = 1;
  }
}

inline void touch(void* address, uint64_t size, Kind kind, void* caller) {
  char* start = (char*)address;
  if (uint64_t(start - stacks[thread]) < STACK_BYTES) return;
  if (kind == Kind::read && start >= constants && start < buffers[0].start) return;
  for (Buffer& buffer : buffers) {
    uint64_t offset = start - buffer.start;
    if (offset < buffer.size && offset + size <= buffer.size) return touch_buffer(buffer, offset, size, kind, caller);
  }
  fail(caller, "out-of-bounds %s of %lu bytes", kind == Kind::read ? "read" : "write", size);
}

void flush_denormals() {  // CuPy compiles with -ftz=true, whatever it is asked.
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
}

}  // namespace

extern "C" {

// `regions` starts with shared memory. Where two overlap, the earlier one counts. Returns whether there was a fault.
int emu_launch(void (*entry)(void**), void** addresses, const dim3* shape, const Region* regions, int region_count,
               char* image, Report* result) {
  static bool fibers_exist = false;
  if (!fibers_exist)
    for (thread = 0; thread < MAX_THREADS; ++thread) create_fiber();
  fibers_exist = true;

  kernel = entry, arguments = addresses, constants = image, report = result;
  gridDim = shape[0], blockDim = shape[1];
  now = 0;
  for (uint32_t& time : last_warp_fence) time = 0;
  buffers.clear();
  for (int i = 0; i < region_count; ++i) buffers.push_back({regions[i], nullptr});

  fenv_t environment;
  fegetenv(&environment);
  flush_denormals();
  if (!_setjmp(abort_launch))
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z)
      for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block();
  fesetenv(&environment);
  for (Buffer& buffer : buffers) free(buffer.history);
  return report->fault[0] != 0;
}

// What cuda_host.h builds on

#define CALLER __builtin_return_address(0)

int emu_lane() { return thread % WARP; }

void emu_atomic(void* address, int size, void* caller) { touch(address, size, Kind::atomic, caller); }

int emu_barrier(int line, bool vote) {
  votes += vote;
  park(State::at_barrier, line);
  return last_votes;
}

const uint64_t* emu_warp_exchange(unsigned mask, uint64_t value, int line, bool fence) {
  if (mask != ~0u) fail(nullptr, "line %d: only whole warps are supported", line);
  offered[thread] = value;
  fibers[thread].fence = fence;
  park(State::at_warp_operation, line);
  return exchanged + thread / WARP * WARP;
}

// What the compiler's instrumentation calls

#define ACCESS_HOOKS(size)                                                              \
  void __tsan_read##size(void* address) { touch(address, size, Kind::read, CALLER); }   \
  void __tsan_write##size(void* address) { touch(address, size, Kind::write, CALLER); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
void __tsan_read_range(void* address, uint64_t size) { touch(address, size, Kind::read, CALLER); }
void __tsan_write_range(void* address, uint64_t size) { touch(address, size, Kind::write, CALLER); }
void __tsan_init() {}

#define FAULT_HOOK(name, text) void __ubsan_handle_##name() { fail(CALLER, "%s", text); }
FAULT_HOOK(add_overflow, "signed overflow in +")
FAULT_HOOK(sub_overflow, "signed overflow in -")
FAULT_HOOK(mul_overflow, "signed overflow in *")
FAULT_HOOK(negate_overflow, "signed overflow in a negation")
FAULT_HOOK(divrem_overflow, "integer division by zero, or overflow")
FAULT_HOOK(shift_out_of_bounds, "shift out of range")
FAULT_HOOK(out_of_bounds, "out-of-bounds index")
FAULT_HOOK(float_cast_overflow, "float out of the integer's range")
FAULT_HOOK(type_mismatch_v1, "misaligned address")

}  // extern "C"
