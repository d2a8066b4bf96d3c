# For find_package(ROCmCMakeBuildTools). Debian's rocm-cmake has these tools under their older name.
find_package(ROCM CONFIG QUIET)
if(NOT ROCM_FOUND)
  message(FATAL_ERROR "This project needs ROCm's CMake modules; on Debian: apt install rocm-cmake")
endif()
