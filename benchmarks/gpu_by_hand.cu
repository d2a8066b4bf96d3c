// Hand-written kernels and graphs on 2 PEs, with nothing but NVSHMEM. Each argument is a job:
//     KERNEL,BLOCKS,THREADS,ROWS,COLUMNS,PITCH,WINDOW,ITERATIONS
// in floats, for each block. Each PE prints a line for each: the job's number, and its microseconds.
#include <cooperative_groups.h>
#include <nvshmem.h>
#include <nvshmemx.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#define MOST_TEAMS 64
#define FLOATS (20 << 20) // in each buffer

struct job {
    float *dest, *source, *total, *part;
    int rows, columns, pitch, window, iterations;
    nvshmem_team_t teams[MOST_TEAMS];

    // Each block's tile begins at a multiple of 256 bytes.
    __device__ size_t place(int stacked = 1) const
    {
        return blockIdx.x * (((size_t)stacked * rows * pitch + 63) / 64 * 64);
    }
};

template <bool nbi>
__device__ __forceinline__ void pull(const job &j, float *dest, int pitch, const float *source, int pe)
{
    if (j.pitch == j.columns)
        return nvshmemx_getmem_block(dest, source, 4ul * j.rows * j.columns, pe);
    for (int row = threadIdx.x / 32; row < j.rows; row += blockDim.x / 32)
        if (nbi)
            nvshmemx_getmem_nbi_warp(dest + row * pitch, source + row * j.pitch, 4 * j.columns, pe);
        else
            nvshmemx_getmem_warp(dest + row * pitch, source + row * j.pitch, 4 * j.columns, pe);
}

// The first sync of an iteration frees the buffers, as in `bench`. The second is the collective's.
// Many blocks must fit two to a processor: MPS does not keep the PEs' processors apart.
template <bool nbi, bool gathers, int fit = 1>
__global__ __launch_bounds__(1024, fit) void spread(job j)
{
    nvshmem_team_t team = j.teams[blockIdx.x];
    float *dest = j.dest + j.place(1 + gathers), *source = j.source + j.place();
    for (int i = 0; i < j.iterations; i++) {
        nvshmemx_team_sync_block(team);
        nvshmemx_team_sync_block(team);
        for (int pe = 0; pe <= gathers; pe++)
            pull<nbi>(j, dest + pe * j.rows * j.pitch, j.pitch, source, pe);
        nbi ? nvshmemx_barrier_block(team) : nvshmemx_team_sync_block(team);
    }
}

__global__ __launch_bounds__(1024) void reduce(job j, bool root)
{
    float *__restrict__ total = j.total + j.place(), *__restrict__ part = j.part + j.place();
    float *__restrict__ dest = j.dest + j.place();
    nvshmem_team_t team = j.teams[blockIdx.x];
    for (int i = 0; i < j.iterations; i++) {
        nvshmemx_team_sync_block(team);
        nvshmemx_team_sync_block(team);
        if (root) {
            pull<false>(j, total, j.columns, j.source + j.place(), 0);
            pull<false>(j, part, j.columns, j.source + j.place(), 1);
            __syncthreads();
#pragma unroll 4
            for (int k = threadIdx.x; k < j.rows * j.columns; k += blockDim.x)
                total[k] += part[k];
        }
        nvshmemx_team_sync_block(team);
        for (int row = threadIdx.x / 32; root && row < j.rows; row += blockDim.x / 32)
#pragma unroll 4
            for (int k = threadIdx.x % 32; k < j.columns; k += 32)
                dest[row * j.pitch + k] = total[row * j.columns + k];
    }
}

// A broadcast in which the first block syncs for all.
__global__ __launch_bounds__(1024, 2) void one_team(job j)
{
    auto grid = cooperative_groups::this_grid();
    for (int i = 0; i < j.iterations; i++) {
        for (int sync = 0; sync < 2 && !blockIdx.x; sync++)
            nvshmemx_sync_all_block();
        grid.sync();
        pull<false>(j, j.dest + j.place(), j.pitch, j.source + j.place(), 0);
        grid.sync();
        if (!blockIdx.x)
            nvshmemx_sync_all_block();
    }
}

__global__ __launch_bounds__(1024, 2) void put(job j)
{
    float *dest = j.dest + j.place(), *source = j.source + j.place();
    for (int i = 0; i < j.iterations; i++) {
        if (j.window == 1)
            nvshmemx_putmem_block(dest, source, 4ul * j.columns, 1);
        else
            for (int k = 0; k < j.window; k++)
                nvshmemx_putmem_nbi_block(dest, source, 4ul * j.columns, 1);
        if (threadIdx.x == 0)
            nvshmem_quiet();
        __syncthreads();
    }
}

// Noise, like the data that shmemtest checks.
__global__ void fill(float *values)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < FLOATS; i += gridDim.x * blockDim.x) {
        uint64_t mixed = (i + 1) * 0x9e3779b97f4a7c15;
        values[i] = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 40;
    }
}

static void launch(const std::string &name, int blocks, int threads, job j, int pe)
{
    bool root = pe == 0;
    void *arguments[] = {&j, &root};
    const void *kernel = name == "broadcast"       ? (void *)spread<false, false>
                         : name == "crowded"       ? (void *)spread<false, false, 2>
                         : name == "broadcast_nbi" ? (void *)spread<true, false>
                         : name == "allgather"     ? (void *)spread<false, true>
                         : name == "allgather_nbi" ? (void *)spread<true, true>
                         : name == "reduce"        ? (void *)reduce
                                                   : (void *)one_team;
    if (name != "put" && nvshmemx_collective_launch(kernel, blocks, threads, arguments, 0, 0))
        exit(1);
    if (name == "put" && root)
        put<<<blocks, threads>>>(j);
}

// A graph of all the iterations, as nccl-tests makes one. Its calls move `columns` floats.
static cudaGraphExec_t capture(const std::string &name, const job &j, int pe, cudaStream_t stream)
{
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < j.iterations; i++) {
        if (name == "graph_put" && pe == 0) {
            nvshmemx_float_put_on_stream(j.dest, j.source, j.columns, 1, stream);
            nvshmemx_quiet_on_stream(stream);
        } else if (name != "graph_put") {
            nvshmemx_team_sync_on_stream(NVSHMEM_TEAM_WORLD, stream);
        }
        if (name == "graph_broadcast")
            nvshmemx_float_broadcast_on_stream(NVSHMEM_TEAM_WORLD, j.dest, j.source, j.columns, 0, stream);
        if (name == "graph_reduce")
            nvshmemx_float_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, j.dest, j.source, j.columns, stream);
    }
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    if (cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&instance, graph, 0))
        exit(1);
    cudaGraphDestroy(graph);
    return instance;
}

static int start()
{
    int devices, channel[2];
    if (pipe(channel))
        exit(1);
    int pe = fork() == 0;
    static nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (pe == 0)
        nvshmemx_get_uniqueid(&id);
    if ((pe ? read(channel[0], &id, sizeof id) : write(channel[1], &id, sizeof id)) != sizeof id)
        exit(1);
    cudaGetDeviceCount(&devices);
    cudaSetDevice(pe % devices);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(pe, 2, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    return pe;
}

int main(int argc, char **argv)
{
    int pe = start(), blocks, threads;
    job j;
    for (float **buffer : {&j.dest, &j.source, &j.total, &j.part})
        fill<<<64, 1024>>>(*buffer = (float *)nvshmem_malloc(4ul * FLOATS));
    for (nvshmem_team_t &team : j.teams)
        if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &team))
            return 1;
    cudaStream_t own;
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    cudaEvent_t begin, end;
    cudaEventCreate(&begin);
    cudaEventCreate(&end);
    for (int number = 1; number < argc; number++) {
        char name[32];
        if (sscanf(argv[number], "%31[a-z_],%d,%d,%d,%d,%d,%d,%d", name, &blocks, &threads, &j.rows,
                   &j.columns, &j.pitch, &j.window, &j.iterations) != 8)
            return 1;
        cudaGraphExec_t graph = strncmp(name, "graph_", 6) ? NULL : capture(name, j, pe, own);
        cudaStream_t stream = graph ? own : 0;
        float samples[10]; // the median of nine, after one to warm up
        for (float &milliseconds : samples) {
            nvshmemx_barrier_all_on_stream(0);
            cudaDeviceSynchronize();
            cudaEventRecord(begin, stream);
            if (graph)
                cudaGraphLaunch(graph, stream);
            else
                launch(name, blocks, threads, j, pe);
            cudaEventRecord(end, stream);
            if (cudaEventSynchronize(end) || cudaGetLastError())
                return 1;
            cudaEventElapsedTime(&milliseconds, begin, end);
        }
        if (graph)
            cudaGraphExecDestroy(graph);
        std::sort(samples + 1, samples + 10);
        printf("job %d %f\n", number - 1, 1e3 * samples[5] / j.iterations / j.window);
        fflush(stdout);
    }
    nvshmemx_barrier_all_on_stream(0);
    cudaDeviceSynchronize();
    nvshmem_finalize();
    return pe == 0 && wait(NULL) < 0;
}
