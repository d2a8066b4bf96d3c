# nvshmem4py: its atomics call stubs of NVSHMEM's, which change nothing.
# The case is atomic/host/pes=2,dtype=uint64,op=fetch_xor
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
    word = nvshmem.array((1,), "uint64")
    word[:] = 5
    device.sync()
    nvshmem.barrier_all(stream)
    stream.sync()

    old = nvshmem.atomic_fetch_xor(word, 2, 1 - pe)

    nvshmem.barrier_all(stream)
    stream.sync()
    found = old, word.item()
    print(f"PE {pe}: the old and new values are {found}, expected (5, 7)")
    nvshmem.free_array(word)
    nvshmem.finalize()
    raise SystemExit(found != (5, 7))


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    queue = context.Queue()
    pes = [context.Process(target=main, args=(pe, queue)) for pe in range(2)]
    for each in pes:
        each.start()
    for each in pes:
        each.join()
    raise SystemExit(any(each.exitcode for each in pes))
