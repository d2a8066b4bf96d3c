# PyTorch: one_shot_all_reduce_out checks only its input's alignment, and faults on its output's.
# The case is reduce_sweep/host/pes=2,dtype=float
import tempfile

import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symm_mem


def main(rank, folder):
    torch.cuda.set_device(rank % torch.cuda.device_count())
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    source = symm_mem.empty(4, dtype=torch.float32, device="cuda").fill_(1)
    symm_mem.rendezvous(source, dist.group.WORLD)
    out = torch.zeros(5, device="cuda")[1:]

    torch.ops.symm_mem.one_shot_all_reduce_out(source, "sum", dist.group.WORLD.group_name, out)

    found = out.tolist()  # raises: misaligned address
    print(f"rank {rank}: out is {found}, expected [2.0, 2.0, 2.0, 2.0]")
    dist.barrier()
    dist.destroy_process_group()
    raise SystemExit(found != [2] * 4)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, (folder,), nprocs=2)
