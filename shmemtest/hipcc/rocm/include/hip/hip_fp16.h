/* 16-bit floats. Arithmetic on them is done in float. */
#pragma once
#include "hip_runtime.h"

struct __half {
    __half() = default;
    __host__ __device__ __half(float value) : value(value) {}
    __host__ __device__ operator float() const { return value; }
    _Float16 value;
};
typedef __half half;

inline __host__ __device__ __half __float2half(float value) { return value; }
inline __host__ __device__ float __half2float(__half value) { return value; }

inline __host__ __device__ unsigned short __half_as_ushort(__half value)
{
    return __builtin_bit_cast(unsigned short, value);
}

inline __host__ __device__ __half __ushort_as_half(unsigned short bits)
{
    return __builtin_bit_cast(__half, bits);
}
