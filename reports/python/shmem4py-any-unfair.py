# shmem4py: on OpenSHMEM 1.4, its own wait_until_any always gives the first element that qualifies.
# The case is any_fairness/host/pes=2
from shmem4py import shmem

flags = shmem.ones(4, "int32")

found = {shmem.wait_until_any(flags, shmem.CMP_EQ, 1) for _ in range(10_000)}

print(f"PE {shmem.my_pe()}: the indices are {sorted(found)}, expected [0, 1, 2, 3]")
raise SystemExit(len(found) != 4)
