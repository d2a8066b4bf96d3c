# PyTorch: with the NVSHMEM backend, rendezvous gives the handle of a freed block at that address.
# The case is array_views/stream/pes=2,call=array_get,dtype=double
import tempfile

import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symm_mem


def main(rank, folder):
    torch.cuda.set_device(rank % torch.cuda.device_count())
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    symm_mem.set_backend("NVSHMEM")
    for size in (144, 288):
        block = symm_mem.empty(size, dtype=torch.uint8, device="cuda")
        found = symm_mem.rendezvous(block, dist.group.WORLD).buffer_size
        print(
            f"rank {rank}: the handle of {block.data_ptr():#x} has {found} bytes, expected {size}"
        )
        del block

    dist.barrier()
    dist.destroy_process_group()
    raise SystemExit(found != size)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, (folder,), nprocs=2)
