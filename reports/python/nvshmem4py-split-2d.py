# nvshmem4py: team_split_2d passes its arguments in the wrong order, and gives the world as the row.
# The case is team_split_2d/host/pes=2,xrange=1
import multiprocessing

import cupy
import nvshmem.core as nvshmem
from cuda.core import Device


def main(pe, queue):
    device = Device(pe % cupy.cuda.runtime.getDeviceCount())
    device.set_current()
    stream = device.create_stream()
    if pe == 0:
        queue.put(uid := nvshmem.get_unique_id())
    nvshmem.init(device, uid if pe == 0 else queue.get(), pe, 2, initializer_method="uid")
    configs = [nvshmem.TeamConfig(), nvshmem.TeamConfig()]
    for config in configs:
        config.version, config.num_contexts = 2, 1

    row, _ = nvshmem.team_split_2d(nvshmem.Teams.TEAM_WORLD, 1, configs[0], 0, configs[1], 0)

    size = nvshmem.team_n_pes(row)
    print(f"PE {pe}: the row is team {row} and has {size} members, expected 1")
    stream.sync()
    nvshmem.finalize()
    raise SystemExit(size != 1)


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    queue = context.Queue()
    pes = [context.Process(target=main, args=(pe, queue)) for pe in range(2)]
    for each in pes:
        each.start()
    for each in pes:
        each.join()
    raise SystemExit(any(each.exitcode for each in pes))
