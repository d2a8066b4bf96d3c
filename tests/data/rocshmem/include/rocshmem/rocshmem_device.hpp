/* What a program includes after rocshmem.hpp if its kernels call tile routines. */
#pragma once

#ifdef __HIP_DEVICE_COMPILE__
#include "rocshmem_TILE_impl.hpp"
#endif
