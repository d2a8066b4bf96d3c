/* rocSHMEM's public headers. Which of them there are depends on its version. */
#pragma once
#include <array>

#include <rocshmem/rocshmem.hpp>
#if __has_include(<rocshmem/rocshmem_TILE.hpp>)
#include <rocshmem/rocshmem_TILE.hpp>
#endif
#if defined(__HIP_DEVICE_COMPILE__) && __has_include(<rocshmem/rocshmem_device.hpp>)
#include <rocshmem/rocshmem_device.hpp>
#endif

using namespace rocshmem;
