/* Small kernels, each of which prints one line: a name, and what every thread found. */
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int MOST = 1024;
static long *found, *scratch;

static void print(const char *name, int count)
{
    (void)hipDeviceSynchronize();
    printf("%s", name);
    for (int i = 0; i < count; i++)
        printf(" %ld", found[i]);
    printf("\n");
    (void)hipMemset(found, 0, MOST * sizeof(long));
    (void)hipMemset(scratch, 0, MOST * sizeof(long));
}

#define RUN(kernel, grid, block, count)                                                            \
    kernel<<<grid, block, 512>>>(found, scratch);                                                  \
    print(#kernel, count)

/* Lanes and waves */

static __global__ void active_in_branch(long *out, long *)
{
    if (threadIdx.x % 4 == 0)
        out[threadIdx.x] = __popcll(__ballot(1));
    else
        out[threadIdx.x] = -long(__popcll(__activemask()));
}

static __global__ void active_in_loop(long *out, long *)
{
    for (unsigned round = 0; round < threadIdx.x % 4; round++) {
        if (threadIdx.x % 2)
            continue; /* these lanes must not run ahead into the next round */
        out[threadIdx.x] = 100 * out[threadIdx.x] + __popcll(__ballot(1));
    }
    out[threadIdx.x] = 100 * out[threadIdx.x] + __popcll(__ballot(1));
}

static __global__ void active_at_loop_top(long *out, long *words)
{
    for (int round = 0; round < 3; round++) {
        out[threadIdx.x] += __popcll(__ballot(1));
        if (threadIdx.x % 2)
            words[threadIdx.x]++;
    }
}

static __device__ __attribute__((noinline)) long count_active() { return __popcll(__ballot(1)); }
static __device__ __attribute__((noinline)) long count_too() { return -long(__popcll(__ballot(1))); }
__device__ long (*counters[])() = {count_active, count_too};

static __global__ void active_by_pointer(long *out, long *)
{
    out[threadIdx.x] = counters[threadIdx.x % 4 == 0]();
}

/* There is no barrier: it relies on the lanes of a wave making each access together. */
static __global__ void rotate_in_place(long *out, long *)
{
    out[threadIdx.x] = threadIdx.x;
    for (int round = 0; round < 3; round++)
        out[threadIdx.x] = out[(threadIdx.x + 1) % warpSize];
}

struct Pair {
    int first, second;
};

static __global__ void shift_structs(long *out, long *words)
{
    Pair *pairs = (Pair *)words;
    pairs[threadIdx.x] = {int(threadIdx.x), 0};
    pairs[threadIdx.x + 1] = pairs[threadIdx.x];
    out[threadIdx.x] = pairs[threadIdx.x + 1].first;
}

static __global__ void read_after_long_loop(long *out, long *words)
{
    for (unsigned round = 0; round < threadIdx.x; round++)
        words[threadIdx.x] += 2;
    out[threadIdx.x] = words[warpSize - 1];
}

/* On AMD's GPUs a lane that waits for another of its wave waits for ever. */
static __global__ void lanes_wait_for_each_other(long *out, long *words)
{
    volatile long *flags = words;
    if (threadIdx.x == 0) {
        for (int tries = 0; tries < 10000 && !flags[0]; tries++)
            continue;
        out[0] = flags[0];
    }
    __builtin_amdgcn_wave_barrier();
    if (threadIdx.x == 1)
        flags[0] = 1;
}

static __global__ void shuffles(long *out, long *)
{
    const long own = (1l << 40) + threadIdx.x;
    out[threadIdx.x] = __shfl(own, 3) - (1l << 40) + 100 * __shfl_up(threadIdx.x, 1) +
                       10000 * __shfl_down(threadIdx.x, 2, 4) + 1000000 * __shfl_xor(threadIdx.x, 1);
}

/* Workgroups */

static __global__ void coordinates(long *out, long *)
{
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const unsigned group = blockIdx.y * gridDim.x + blockIdx.x;
    out[group * 80 + thread] = 100 * group + __lane_id();
}

static __global__ void shared_variables(long *out, long *)
{
    __shared__ long fixed[2][128];
    extern __shared__ int sized[];
    fixed[1][threadIdx.x] = 1000 * blockIdx.x + threadIdx.x;
    sized[threadIdx.x] = 1000000 * blockIdx.x;
    __syncthreads();
    out[128 * blockIdx.x + threadIdx.x] = fixed[1][127 - threadIdx.x] + sized[127];
}

struct Span {
    long *start;
    int length;
};

/* Once optimised, it returns a constant that holds the address of the shared array. */
static __device__ __attribute__((noinline)) Span shared_span()
{
    alignas(256) __shared__ long array[4];
    Span span;
    span.start = array, span.length = 4;
    return span;
}

static __global__ void shared_in_struct(long *out, long *words)
{
    *shared_span().start = blockIdx.x + (long)shared_span().start % 256;
    atomicAdd(words, 1);
    while (*(volatile long *)words < gridDim.x)
        continue;
    out[blockIdx.x] = *shared_span().start;
}

static __global__ void barrier_after_exit(long *out, long *)
{
    if (threadIdx.x < 128)
        out[threadIdx.x] = __syncthreads_count(threadIdx.x % 2);
}

static __global__ void workgroups_meet(long *out, long *words)
{
    atomicAdd(words, 1);
    while (*(volatile long *)words < gridDim.x)
        continue;
    out[blockIdx.x] = words[0];
}

static __global__ void order_of_waves(long *out, long *words)
{
    if (threadIdx.x % warpSize == 0)
        out[atomicAdd(words, 1)] = threadIdx.x / warpSize;
}

/* AMD's own instructions */

typedef int Descriptor __attribute__((ext_vector_type(4)));
__device__ int buffer_load(Descriptor, int, int, int) __asm("llvm.amdgcn.raw.buffer.load.i32");
__device__ void buffer_store(int, Descriptor, int, int, int) __asm("llvm.amdgcn.raw.buffer.store.i32");

static __global__ void assembly(long *out, long *words)
{
    int as_signed, as_unsigned;
    asm volatile("flat_store_byte %0, %1, glc slc" : : "v"(words), "v"(0x1234fe) : "memory");
    asm volatile("global_load_sbyte %0 %1 off glc\ns_waitcnt vmcnt(0)" : "=v"(as_signed) : "v"(words));
    asm volatile("global_load_ubyte %0 %1 off glc\ns_waitcnt vmcnt(0)" : "=v"(as_unsigned) : "v"(words));
    out[0] = words[0], out[1] = as_signed, out[2] = as_unsigned;

    const long address = (long)(words + 1);
    const Descriptor eight_bytes = {int(address), int(address >> 32), 8, 0};
    words[2] = 5;
    buffer_store(7, eight_bytes, 4, 0, 0);
    buffer_store(9, eight_bytes, 8, 0, 0);
    out[3] = buffer_load(eight_bytes, 4, 0, 0), out[4] = buffer_load(eight_bytes, 8, 0, 0);
    out[5] = words[2];
}

static __global__ void misaligned_vector(long *out, long *words)
{
    words[0] = 0x0807060504030201;
    *(Descriptor *)((char *)words + 33) = *(Descriptor *)((char *)words + 1);
    out[0] = ((char *)words)[33];
}

/* The host's side */

__host__ __device__ __attribute__((noinline)) long side()
{
#ifdef __HIP_DEVICE_COMPILE__
    return 2;
#else
    return 1;
#endif
}

struct Arguments {
    char small;
    long many[20];
};
__constant__ long constant;

static __global__ void take(long *out, char letter, Arguments given, bool flag, double real)
{
    out[0] = letter, out[1] = given.many[19], out[2] = flag, out[3] = real;
    out[4] = constant, out[5] = side();
}

static __global__ void wait_then_set(volatile long *awaited, volatile long *set)
{
    while (!*awaited)
        continue;
    *set = *awaited + 1;
}

static __global__ void slowly_set(long *word, long value)
{
    for (long long end = wall_clock64() + 2000000; wall_clock64() < end;)
        continue;
    *word = value;
}

static void host_calls()
{
    Arguments given = {};
    given.many[19] = 19;
    const long seven = 7;
    (void)hipMemcpyToSymbol(constant, &seven, sizeof seven);
    take<<<1, 1>>>(found, -3, given, true, 4.0);
    given.many[19] = 0; /* the launch has copied it */
    found[6] = side();
    print("arguments", 7);

    hipStream_t first, second;
    (void)hipStreamCreateWithFlags(&first, hipStreamNonBlocking);
    (void)hipStreamCreate(&second);
    wait_then_set<<<1, 1, 0, first>>>(found, found + 1);
    found[2] = hipStreamQuery(first) == hipErrorNotReady && hipStreamQuery(nullptr) == hipSuccess;
    slowly_set<<<1, 1, 0, second>>>(found, 10);
    print("streams_overlap", 3);

    hipEvent_t event;
    (void)hipEventCreate(&event);
    slowly_set<<<1, 1, 0, second>>>(found, 1);
    (void)hipMemcpy(found + 1, found, 8, hipMemcpyDefault); /* the null stream waits for `second` */
    slowly_set<<<1, 1, 0, second>>>(found + 2, 2);
    (void)hipEventRecord(event, second);
    (void)hipStreamWaitEvent(first, event);
    (void)hipMemcpyAsync(found + 3, found + 2, 8, hipMemcpyDefault, first);
    print("streams_in_order", 4);

    slowly_set<<<1, 1025>>>(found, 1);
    found[1] = hipGetLastError() == hipErrorInvalidConfiguration;
    print("too_many_threads", 2);
}

static void graphs()
{
    hipStream_t first, second;
    hipEvent_t event;
    hipGraph_t graph;
    hipGraphExec_t instance;
    (void)hipStreamCreate(&first);
    (void)hipStreamCreate(&second);
    (void)hipEventCreate(&event);
    auto follow = [&](hipStream_t later, hipStream_t earlier) {
        (void)hipEventRecord(event, earlier);
        (void)hipStreamWaitEvent(later, event);
    };

    (void)hipStreamBeginCapture(first, hipStreamCaptureModeGlobal);
    (void)hipMemcpyAsync(found + 1, found, 8, hipMemcpyDefault, first);
    follow(second, first);
    slowly_set<<<1, 1, 0, second>>>(found, 7);
    follow(first, second);
    (void)hipStreamEndCapture(first, &graph);
    (void)hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0);
    (void)hipGraphDestroy(graph);
    print("captured", 2);
    for (long value : {5, 6}) {
        found[0] = value;
        (void)hipGraphLaunch(instance, second);
        print(value == 5 ? "replayed" : "replayed_again", 2);
    }

    (void)hipStreamBeginCapture(first, hipStreamCaptureModeGlobal);
    follow(second, first);
    slowly_set<<<1, 1, 0, second>>>(found + 2, 7);
    found[0] = hipStreamEndCapture(first, &graph) == hipErrorStreamCaptureUnjoined;
    (void)hipStreamBeginCapture(first, hipStreamCaptureModeGlobal);
    (void)hipStreamSynchronize(first);
    found[1] = hipStreamEndCapture(first, &graph) == hipErrorStreamCaptureInvalidated;
    print("bad_captures", 3);
}

/* A child process gets a handle of our memory on its standard input, and writes through it. */
static void another_process(char *program)
{
    hipIpcMemHandle_t handle;
    (void)hipIpcGetMemHandle(&handle, found);
    FILE *child = popen((std::string(program) + " child").c_str(), "w");
    fwrite(&handle, sizeof handle, 1, child);
    fflush(child);
    wait_then_set<<<1, 1>>>(found, found + 1);
    pclose(child);
    print("another_process", 2);
}

static int child()
{
    hipIpcMemHandle_t handle;
    void *mapped;
    if (fread(&handle, sizeof handle, 1, stdin) != 1 || hipIpcOpenMemHandle(&mapped, handle, 0))
        return 1;
    slowly_set<<<1, 1>>>((long *)mapped, 41);
    return hipDeviceSynchronize();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return child();
    (void)hipMalloc(&found, MOST * sizeof(long));
    (void)hipMalloc(&scratch, MOST * sizeof(long));
    RUN(order_of_waves, 1, 8 * warpSize, 8);
    RUN(active_in_branch, 1, warpSize + 8, warpSize + 8);
    RUN(active_in_loop, 1, warpSize, 4);
    RUN(active_at_loop_top, 1, warpSize, 2);
    RUN(active_by_pointer, 1, warpSize, 2);
    RUN(rotate_in_place, 1, warpSize, warpSize);
    RUN(shift_structs, 1, warpSize, warpSize);
    RUN(read_after_long_loop, 1, warpSize, warpSize);
    RUN(lanes_wait_for_each_other, 1, 2, 1);
    RUN(shuffles, 1, warpSize, 4);
    RUN(coordinates, dim3(2, 2), dim3(4, 5, 4), 320);
    RUN(shared_variables, 4, 128, 512);
    RUN(shared_in_struct, 4, 1, 4);
    RUN(barrier_after_exit, 1, 256, 128);
    RUN(workgroups_meet, 64, 1, 64);
    RUN(assembly, 1, 1, 6);
    RUN(misaligned_vector, 1, 1, 1);
    host_calls();
    graphs();
    another_process(argv[0]);
}
