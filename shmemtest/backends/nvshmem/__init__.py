"""The backend for NVIDIA's NVSHMEM."""
