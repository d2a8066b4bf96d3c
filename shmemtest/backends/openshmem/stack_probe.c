/* Prints what the loader puts beneath the library, a fact per line. It does not start the library.
 * Its arguments are the modules that the library would open as it starts. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <shmem.h>
#include <stdio.h>

void (*volatile keep_linked)(void) = shmem_init;

int main(int count, char **modules)
{
    for (int i = 1; i < count; i++)
        dlopen(modules[i], RTLD_LAZY | RTLD_GLOBAL);
    const char *(*ucx)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "ucp_get_version_string");
    unsigned (*fabric)(void) = (unsigned (*)(void))dlsym(RTLD_DEFAULT, "fi_version");
    if (ucx)
        printf("ucx=%s\n", ucx());
    if (fabric)
        printf("libfabric=%u.%u\n", fabric() >> 16, fabric() & 0xffff);
    return 0;
}
