/* How the stand-in is configured. Tests edit copies of this file to pose as other installations. */
#pragma once

#define USE_IPC
/* #undef USE_RO */
/* #undef USE_GDA */

#define ROCSHMEM_VENDOR_MAJOR_VERSION 3
#define ROCSHMEM_VENDOR_MINOR_VERSION 9
#define ROCSHMEM_VENDOR_PATCH_VERSION 0
#define ROCSHMEM_VERSION "3.9.0"
#define ROCSHMEM_VENDOR_STRING "shmemtest's stand-in"
#define ROCSHMEM_OFFLOAD_TARGETS "gfx90a"
