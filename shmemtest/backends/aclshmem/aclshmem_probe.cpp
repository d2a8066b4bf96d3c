/* Prints the library's version and, given an argument, the devices. A fact per line. */
#include <cstdint>
#include <cstdio>

#include <acl/acl.h>
#include <shmem.h>

int main(int count, char **)
{
    printf("version=%d.%d.%d\n", ACLSHMEM_VENDOR_MAJOR_VER, ACLSHMEM_VENDOR_MINOR_VER,
           ACLSHMEM_VENDOR_PATCH_VER);
    if (count == 1 || aclInit(nullptr))
        return 0;
    uint32_t devices = 0;
    if (!aclrtGetDeviceCount(&devices) && devices) {
        const char *name = aclrtGetSocName();
        printf("devices=%u\ndevice=%s\n", devices, name ? name : "");
    }
    aclFinalize();
    return 0;
}
