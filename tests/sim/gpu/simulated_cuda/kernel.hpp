// What CUDA source needs to compile for the processor. Each thread of a group is a coroutine, which
// runs as far as its next barrier. So a missing barrier gives wrong bits.

#include <math.h>
#include <string.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__
#define __constant__
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads, groups)

static struct { unsigned x; } threadIdx, blockIdx, gridDim;
static ucontext_t scheduler, threads[1024];
static char stacks[1024][1 << 18];
static bool finished[1024];
static const long long *arguments;

static void __syncthreads() { swapcontext(threads + threadIdx.x, &scheduler); }

template <class To, class From> static To reinterpreted(From x) {
    To y;
    memcpy(&y, &x, sizeof y);
    return y;
}
static unsigned __float_as_uint(float x) { return reinterpreted<unsigned>(x); }
static float __uint_as_float(unsigned x) { return reinterpreted<float>(x); }
static long long __double_as_longlong(double x) { return reinterpreted<long long>(x); }
static double __longlong_as_double(long long x) { return reinterpreted<double>(x); }
static float __fdiv_rn(float a, float b) { return a / b; }
static float __fsqrt_rn(float x) { return sqrtf(x); }
static int __clz(int x) { return x ? __builtin_clz(x) : 32; }
static int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static void atomicOr(unsigned *word, unsigned x) { *word |= x; }
static void atomicMax(unsigned *word, unsigned x) { *word = x > *word ? x : *word; }
static unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

template <class... Types, size_t... i> static void call(void (*kernel)(Types...), std::index_sequence<i...>) {
    static_assert(((sizeof(Types) == 8) && ...), "dfc passes every parameter as eight bytes");
    kernel((Types)arguments[i]...);
}
template <class... Types> constexpr int parameters_of(void (*)(Types...)) { return sizeof...(Types); }

template <auto kernel> static void run_thread() {
    call(kernel, std::make_index_sequence<parameters_of(kernel)>());
    finished[threadIdx.x] = true;
}

template <auto kernel, bool has_barriers>
static void run(unsigned groups, unsigned count, const long long *given) {
    arguments = given, gridDim.x = groups;
    for (blockIdx.x = groups; blockIdx.x--;) {
        for (threadIdx.x = 0; threadIdx.x < count; threadIdx.x++) {
            if (!has_barriers) {
                run_thread<kernel>();
                continue;
            }
            ucontext_t *thread = threads + threadIdx.x;
            getcontext(thread);
            thread->uc_stack = {stacks[threadIdx.x], 0, sizeof stacks[0]};
            thread->uc_link = &scheduler;
            makecontext(thread, run_thread<kernel>, 0);
            finished[threadIdx.x] = false;
        }
        while (!finished[0])
            for (threadIdx.x = 0; threadIdx.x < count; threadIdx.x++)
                swapcontext(&scheduler, threads + threadIdx.x);
    }
}

struct Entry {
    void (*run)(unsigned, unsigned, const long long *);
    int parameters, most_threads;
};
#define ENTRY(name, threads, has_barriers) \
    Entry entry_##name = {run<name, has_barriers>, parameters_of(name), threads};
