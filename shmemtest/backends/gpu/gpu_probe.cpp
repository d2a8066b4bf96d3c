/* Prints what the first GPU is, a fact per line. It does not start the library. */
#include <dlfcn.h>
#include <stdio.h>

#include "gpu_runtime.h"

#ifndef __HIPCC__
/* NVSwitch multicast. Only the driver's own interface tells. */
static int has_multicast()
{
    const int multicast_supported = 132;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto attribute = (int (*)(int *, int, int))dlsym(driver, "cuDeviceGetAttribute");
    int value = 0;
    return attribute && !attribute(&value, multicast_supported, 0) && value;
}
#endif

int main()
{
    int count = 0;
    gpu_properties device;
    GPU(Error_t) status = GPU(GetDeviceCount)(&count);
    if (status == GPU(Success))
        status = GPU(GetDeviceProperties)(&device, 0);
    if (status != GPU(Success)) {
        puts(GPU(GetErrorString)(status));
        return 1;
    }
    printf("count=%d\nname=%s\n", count, device.name);
    printf("processors=%d\nwave_size=%d\n", device.multiProcessorCount, device.warpSize);
#ifdef __HIPCC__
    printf("arch=%s\nmulticast=0\n", device.gcnArchName);
#else
    printf("arch=sm_%d%d\nmulticast=%d\n", device.major, device.minor, has_multicast());
#endif
    return 0;
}
