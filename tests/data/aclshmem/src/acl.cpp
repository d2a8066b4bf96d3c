/* The stand-in for CANN's runtime calls. It refuses what their header or manual rules out. */
#include <acl/acl.h>

#include <cstdlib>
#include <cstring>

#include "device.hpp"

namespace {

constexpr int DEVICES = 8;
constexpr size_t ALIGNMENT = 64;
bool started;
thread_local int current_device = -1;

char *bytes_at(const void *address, size_t bytes)
{
    return device::holds(address) ? device::reach(address, bytes) : (char *)address;
}

void copy(void *dest, const void *source, size_t bytes)
{
    memmove(bytes_at(dest, bytes), bytes_at(source, bytes), bytes);
}

aclError check_copy(void *dest, size_t room, const void *source, size_t bytes, aclrtMemcpyKind kind)
{
    if (current_device < 0)
        return ACL_ERROR_RT_CONTEXT_NULL;
    bool to_device = kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
    bool from_device = kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
    if (bytes > room || to_device != device::holds(dest) || from_device != device::holds(source))
        return ACL_ERROR_INVALID_PARAM;
    return ACL_SUCCESS;
}

/* A block is aligned as far as CANN promises and no further. */
aclError allocate(void **block, size_t bytes, bool on_device)
{
    if (current_device < 0)
        return ACL_ERROR_RT_CONTEXT_NULL;
    void *memory;
    if (!bytes || posix_memalign(&memory, 2 * ALIGNMENT, bytes + ALIGNMENT))
        return ACL_ERROR_INVALID_PARAM;
    char *first = on_device ? device::map((char *)memory, bytes + ALIGNMENT) : (char *)memory;
    *block = first + ALIGNMENT;
    return ACL_SUCCESS;
}

} // namespace

aclError aclInit(const char *)
{
    if (started)
        return ACL_ERROR_REPEAT_INITIALIZE;
    started = true;
    return ACL_SUCCESS;
}

aclError aclFinalize() { return ACL_SUCCESS; }

const char *aclrtGetSocName() { return "stand-in"; }

aclError aclrtGetDeviceCount(uint32_t *count)
{
    *count = DEVICES;
    return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t number)
{
    if (number < 0 || number >= DEVICES)
        return ACL_ERROR_RT_INVALID_DEVICEID;
    current_device = number;
    return ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t number)
{
    if (number != current_device)
        return ACL_ERROR_RT_INVALID_DEVICEID;
    current_device = -1;
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeDevice(void)
{
    if (current_device < 0)
        return ACL_ERROR_RT_CONTEXT_NULL;
    device::wait_for_streams();
    return ACL_SUCCESS;
}

aclError aclrtCreateStream(aclrtStream *stream)
{
    if (current_device < 0)
        return ACL_ERROR_RT_CONTEXT_NULL;
    *stream = device::new_stream();
    return ACL_SUCCESS;
}

aclError aclrtDestroyStream(aclrtStream stream)
{
    if (aclError error = aclrtSynchronizeStream(stream))
        return error;
    device::close_stream(device::stream_of(stream));
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    if (current_device < 0)
        return ACL_ERROR_RT_CONTEXT_NULL;
    device::wait_for(device::stream_of(stream));
    return ACL_SUCCESS;
}

aclError aclrtMalloc(void **block, size_t bytes, aclrtMemMallocPolicy)
{
    return allocate(block, bytes, true);
}

aclError aclrtMallocHost(void **block, size_t bytes) { return allocate(block, bytes, false); }

/* It copies at once, and waits for no stream. */
aclError aclrtMemcpy(void *dest, size_t room, const void *source, size_t bytes,
                     aclrtMemcpyKind kind)
{
    if (aclError error = check_copy(dest, room, source, bytes, kind))
        return error;
    copy(dest, source, bytes);
    return ACL_SUCCESS;
}

aclError aclrtMemcpyAsync(void *dest, size_t room, const void *source, size_t bytes,
                          aclrtMemcpyKind kind, aclrtStream stream)
{
    if (aclError error = check_copy(dest, room, source, bytes, kind))
        return error;
    if (kind == ACL_MEMCPY_HOST_TO_HOST)
        return ACL_ERROR_RT_FEATURE_NOT_SUPPORT;
    bool aligned = (uintptr_t)dest % ALIGNMENT == 0 && (uintptr_t)source % ALIGNMENT == 0;
    if (kind == ACL_MEMCPY_DEVICE_TO_DEVICE && !aligned)
        return ACL_ERROR_INVALID_PARAM;
    device::submit(device::stream_of(stream), [=] { copy(dest, source, bytes); });
    return ACL_SUCCESS;
}
