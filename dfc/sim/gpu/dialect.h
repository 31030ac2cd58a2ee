/* The dialect in which dfc's kernels are written: what CUDA C++ and OpenCL C have in common.
   Every floating-point operation is rounded by itself, as IEEE 754 defines it. */

typedef unsigned char u8;
typedef signed char s8;
typedef unsigned short u16;
typedef short s16;
typedef unsigned int u32;
typedef int s32;

#ifdef __OPENCL_VERSION__

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef ulong u64;
typedef long s64;
typedef long Index; /* with fewer bits, a processor's compiler cannot load vectors of entries */
#define U64(digits) digits##UL
#define KERNEL(threads, groups) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define FUNCTION static
#define GLOBAL __global
#define CONSTANT __constant
#define RESTRICT restrict
#define SHARED_ARRAY __local __attribute__((aligned(16)))
#define SHARED __local
#define THREAD ((s32)get_local_id(0))
#define GROUP ((s32)get_group_id(0))
#define GROUPS ((s32)get_num_groups(0))
#define GLOBAL_THREAD(threads) ((Index)get_global_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ATOMIC_OR atomic_or
#define ATOMIC_MAX atomic_max
#define MUL_HIGH mul_hi
#define CLZ32(x) clz((u32)(x))
#define CLZ64(x) ((u32)clz((u64)(x)))
#define POPCOUNT32(x) popcount((u32)(x))
#define BITS_OF_F32 as_uint
#define BITS_OF_F64 as_ulong
#define F32_OF_BITS as_float
#define F64_OF_BITS as_double
/* OpenCL need not round these two correctly in binary32. Through binary64 they come out right. */
#define DIVIDE_F32(a, b) ((float)((double)(a) / (double)(b)))
#define SQRT_F32(x) ((float)sqrt((double)(x)))

#else /* CUDA, which must be compiled with --fmad=false */

typedef unsigned long long u64;
typedef long long s64;
typedef int Index;
#define U64(digits) digits##ULL
#define KERNEL(threads, groups) extern "C" __global__ void __launch_bounds__(threads, groups)
#define INLINE static __device__ __forceinline__
#define FUNCTION static __device__ __noinline__
#define GLOBAL
#define CONSTANT __constant__
#define RESTRICT __restrict__
#define SHARED_ARRAY __shared__ __align__(16)
#define SHARED
#define THREAD ((s32)threadIdx.x)
#define GROUP ((s32)blockIdx.x)
#define GROUPS ((s32)gridDim.x)
#define GLOBAL_THREAD(threads) (GROUP * (threads) + THREAD)
#define BARRIER() __syncthreads()
#define ATOMIC_OR atomicOr
#define ATOMIC_MAX atomicMax
#define MUL_HIGH __umul64hi
#define CLZ32(x) ((u32)__clz((s32)(x)))
#define CLZ64(x) ((u32)__clzll((s64)(x)))
#define POPCOUNT32(x) ((u32)__popc((u32)(x)))
#define BITS_OF_F32 __float_as_uint
#define BITS_OF_F64(x) ((u64)__double_as_longlong(x))
#define F32_OF_BITS __uint_as_float
#define F64_OF_BITS(x) __longlong_as_double((s64)(x))
#define DIVIDE_F32 __fdiv_rn
#define SQRT_F32 __fsqrt_rn

#endif

