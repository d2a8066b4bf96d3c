# nvshmem4py: a put of a slice that begins an array moves the whole array.
# The case is array_views/host/pes=2,view=first_rows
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
    dest, source = nvshmem.array((8,), "int32"), nvshmem.array((8,), "int32")
    dest[:], source[:] = 0, 1
    device.sync()
    nvshmem.barrier_all(stream)

    nvshmem.put(dest[:2], source[:2], 1 - pe, stream)

    nvshmem.barrier_all(stream)
    stream.sync()
    found = dest.tolist()
    print(f"PE {pe}: dest is {found}, expected [1, 1, 0, 0, 0, 0, 0, 0]")
    nvshmem.free_array(dest)
    nvshmem.free_array(source)
    nvshmem.finalize()
    raise SystemExit(sum(found) != 2)


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    queue = context.Queue()
    pes = [context.Process(target=main, args=(pe, queue)) for pe in range(2)]
    for each in pes:
        each.start()
    for each in pes:
        each.join()
    raise SystemExit(any(each.exitcode for each in pes))
