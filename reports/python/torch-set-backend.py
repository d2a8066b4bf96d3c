# PyTorch: set_backend refuses "CUDA", which its documentation lists, and which is the default.
# The case is init@as_installed/host/pes=2
import torch.distributed._symmetric_memory as symm_mem

print("the backend is", symm_mem.get_backend("cuda"))
symm_mem.set_backend("CUDA")
