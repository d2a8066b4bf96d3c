/* bfloat16: the upper half of a float. Arithmetic on it is done in float. */
#pragma once
#include "hip_runtime.h"

struct __hip_bfloat16 {
    __hip_bfloat16() = default;
    __host__ __device__ __hip_bfloat16(float value)
    {
        const uint32_t whole = __builtin_bit_cast(uint32_t, value), quiet_nan = 0x7fc0;
        const uint32_t to_nearest_even = 0x7fff + (whole >> 16 & 1);
        bits = value != value ? quiet_nan : (whole + to_nearest_even) >> 16;
    }
    __host__ __device__ operator float() const
    {
        return __builtin_bit_cast(float, uint32_t(bits) << 16);
    }
    uint16_t bits;
};

inline __host__ __device__ __hip_bfloat16 __float2bfloat16(float value) { return value; }
inline __host__ __device__ float __bfloat162float(__hip_bfloat16 value) { return value; }
