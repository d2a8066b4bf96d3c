# For find_package(hsa-runtime64). What there is of HSA lies in headers, so nothing is linked.
if(NOT TARGET hsa-runtime64::hsa-runtime64)
  add_library(hsa-runtime64::hsa-runtime64 INTERFACE IMPORTED)
endif()
