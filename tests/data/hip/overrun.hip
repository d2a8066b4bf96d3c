/* Writes the element `index` of an array of 10, in the kind of memory that it is told. */
#include <hip/hip_runtime.h>

static __device__ __attribute__((noinline)) void write(int *array, int index) { array[index] = 1; }

static __global__ void overrun(char kind, int *global, int index)
{
    __shared__ int shared[10];
    int local[10];
    __syncthreads();
    write(kind == 'g' ? global : kind == 's' ? shared : local, index);
}

int main(int, char **argv)
{
    int *global;
    (void)hipMalloc(&global, 10 * sizeof(int));
    overrun<<<2, 128>>>(argv[1][0], global, atoi(argv[2]));
    return hipDeviceSynchronize();
}
