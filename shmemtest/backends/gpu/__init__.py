"""What the CUDA and HIP libraries share."""
