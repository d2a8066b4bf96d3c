/* Compiling at run time is not supported. A program that tries compiles, and is told. */
#pragma once

enum hiprtcResult { HIPRTC_SUCCESS = 0, HIPRTC_ERROR_INTERNAL_ERROR = 11 };
typedef struct _hiprtcProgram *hiprtcProgram;

inline const char *hiprtcGetErrorString(hiprtcResult result)
{
    return result == HIPRTC_SUCCESS ? "no error" : "hiprtc is not supported by HIP on the CPU";
}

#define HIPCPU_NOT_SUPPORTED(name)                                                                 \
    template <typename... Arguments> hiprtcResult name(Arguments...)                               \
    {                                                                                              \
        return HIPRTC_ERROR_INTERNAL_ERROR;                                                        \
    }
HIPCPU_NOT_SUPPORTED(hiprtcCreateProgram)
HIPCPU_NOT_SUPPORTED(hiprtcCompileProgram)
HIPCPU_NOT_SUPPORTED(hiprtcDestroyProgram)
HIPCPU_NOT_SUPPORTED(hiprtcGetCode)
HIPCPU_NOT_SUPPORTED(hiprtcGetCodeSize)
HIPCPU_NOT_SUPPORTED(hiprtcGetProgramLog)
HIPCPU_NOT_SUPPORTED(hiprtcGetProgramLogSize)
#undef HIPCPU_NOT_SUPPORTED
