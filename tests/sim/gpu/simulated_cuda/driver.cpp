// A stand-in for libcuda.so.1, built against NVIDIA's own cuda.h and loaded by cuda-bindings.
//
// It is as strict as the documentation allows. Work is put off until its stream is waited for,
// fresh memory holds rubbish and ends at an unreadable page, and each call needs a current context.
// A "module" is the path of a library that `kernel.hpp` made from the CUDA source.

#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

struct CUctx_st {};
struct CUstream_st { std::vector<std::function<void()>> queue; };
struct CUfunc_st {
    void (*run)(unsigned groups, unsigned threads, const long long *arguments);
    int parameters, most_threads;
};

namespace {

constexpr size_t MEMORY = 1ull << 30, PAGE = 4096;
CUctx_st contexts[2];
thread_local std::vector<CUcontext> current;
std::map<CUdeviceptr, size_t> allocations;
size_t used;
std::recursive_mutex lock;

#define IN_CONTEXT \
    std::lock_guard guard(lock); \
    if (current.empty()) return CUDA_ERROR_INVALID_CONTEXT
#define REQUIRE(condition) if (!(condition)) return CUDA_ERROR_INVALID_VALUE

bool is_allocated(CUdeviceptr start, size_t size) {
    auto after = allocations.upper_bound(start);
    return after != allocations.begin() && (--after, start + size <= after->first + after->second);
}

size_t in_pages(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

}  // namespace

CUresult cuInit(unsigned flags) {
    REQUIRE(flags == 0);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && !*visible ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int *count) { return *count = 2, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int number) {
    return number < 2 ? (*device = number, CUDA_SUCCESS) : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char *name, int size, CUdevice) {
    return strncpy(name, "Simulated H100", size), CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return *bytes = MEMORY, CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    static const std::map<CUdevice_attribute, int> known = {
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 49152},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},  // so that a group takes several tiles
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
    };
    REQUIRE(known.count(attribute));
    return *value = known.at(attribute), CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return *context = contexts + device, CUDA_SUCCESS;
}
CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(context == contexts || context == contexts + 1);
    return current.push_back(context), CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext *context) {
    IN_CONTEXT;
    if (context) *context = current.back();
    return current.pop_back(), CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext *context) {
    return *context = current.empty() ? nullptr : current.back(), CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    return *stream = new CUstream_st, CUDA_SUCCESS;
}
CUresult cuStreamSynchronize(CUstream stream) {
    IN_CONTEXT;
    for (auto &work : stream->queue) work();
    return stream->queue.clear(), CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    IN_CONTEXT;
    REQUIRE(size > 0);
    if (used + size > MEMORY) return CUDA_ERROR_OUT_OF_MEMORY;
    size_t whole = in_pages(size), flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *pages = (char *)mmap(nullptr, whole + 2 * PAGE, PROT_NONE, flags, -1, 0) + PAGE;
    mprotect(pages, whole, PROT_READ | PROT_WRITE);
    memset(pages, 0xAB, std::min<size_t>(whole, 1 << 24));
    *address = (CUdeviceptr)(pages + whole - size) / 8 * 8;
    return allocations[*address] = size, used += size, CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) {
    IN_CONTEXT;
    REQUIRE(allocations.count(address));
    mprotect((void *)(address / PAGE * PAGE), in_pages(allocations[address]), PROT_NONE);
    return used -= allocations[address], allocations.erase(address), CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(is_allocated(to, size));
    return stream->queue.push_back([=] { memset((void *)to, value, size); }), CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(is_allocated(to, size));
    return stream->queue.push_back([=] { memcpy((void *)to, from, size); }), CUDA_SUCCESS;
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(is_allocated(from, size));
    return stream->queue.push_back([=] { memcpy(to, (void *)from, size); }), CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    IN_CONTEXT;
    *module = (CUmodule)dlopen((const char *)image, RTLD_NOW);
    return *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}
CUresult cuModuleUnload(CUmodule module) {
    IN_CONTEXT;
    return dlclose(module), CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    IN_CONTEXT;
    *function = (CUfunction)dlsym(module, (std::string("entry_") + name).c_str());
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, CUfunction f, int threads, size_t) {
    IN_CONTEXT;
    return *groups = threads <= f->most_threads, CUDA_SUCCESS;
}
CUresult cuLaunchKernel(
    CUfunction function, unsigned groups, unsigned groups_y, unsigned groups_z, unsigned threads,
    unsigned threads_y, unsigned threads_z, unsigned shared, CUstream stream, void **parameters,
    void **extra
) {
    IN_CONTEXT;
    REQUIRE(groups && threads && (int)threads <= function->most_threads && threads <= 1024);
    REQUIRE(groups_y == 1 && groups_z == 1 && threads_y == 1 && threads_z == 1 && !shared && !extra);
    std::vector<long long> words;
    for (int i = 0; i < function->parameters; i++) words.push_back(*(long long *)parameters[i]);
    stream->queue.push_back([=] { function->run(groups, threads, words.data()); });
    return CUDA_SUCCESS;
}

// NVRTC asks a driver for its private cache.
CUresult cuGetExportTable(const void **, const CUuuid *) { return CUDA_ERROR_NOT_FOUND; }

// cuda-bindings finds every function through this one, by its name with no version.
CUresult cuGetProcAddress(
    const char *name, void **function, int, cuuint64_t, CUdriverProcAddressQueryResult *
) {
    static void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    *function = dlsym(self, (std::string(name) + "_v2").c_str());
    if (!*function) *function = dlsym(self, name);
    return CUDA_SUCCESS;
}
