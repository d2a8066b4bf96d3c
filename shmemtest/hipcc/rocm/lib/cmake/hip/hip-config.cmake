# HIP on the CPU, for find_package(hip). The C++ compiler must be shmemtest-hipcc, which finds the
# headers and links the runtime by itself. So these targets only pass on the GPU to compile as.
if(NOT TARGET hip::host)
  add_library(hip::host INTERFACE IMPORTED)
  add_library(hip::amdhip64 INTERFACE IMPORTED)
  add_library(hip::device INTERFACE IMPORTED)
  foreach(target IN LISTS GPU_TARGETS)
    set_property(TARGET hip::device APPEND PROPERTY
      INTERFACE_COMPILE_OPTIONS "--offload-arch=${target}")
  endforeach()
endif()

get_filename_component(HIP_INCLUDE_DIRS "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
set(HIP_PLATFORM amd)
