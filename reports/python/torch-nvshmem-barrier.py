# PyTorch: with the NVSHMEM backend, barrier returns though no other rank has come to it.
# The case is barrier_all/stream/pes=2
import tempfile
import time

import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symm_mem


def main(rank, folder):
    torch.cuda.set_device(rank % torch.cuda.device_count())
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    symm_mem.set_backend("NVSHMEM")
    flag = symm_mem.empty(1, dtype=torch.int32, device="cuda").fill_(0)
    handle = symm_mem.rendezvous(flag, dist.group.WORLD)
    torch.cuda.synchronize()
    dist.barrier()

    if rank == 1:
        time.sleep(1)
        handle.get_buffer(0, (1,), torch.int32).fill_(1)
    handle.barrier()
    found = flag.item()

    dist.barrier()
    dist.destroy_process_group()
    if rank == 0:
        print(f"after the barrier, flag is {found}, expected 1")
        raise SystemExit(found != 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, (folder,), nprocs=2)
