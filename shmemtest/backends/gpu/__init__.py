"""The backend code and the kernels that the CUDA and HIP libraries share."""
