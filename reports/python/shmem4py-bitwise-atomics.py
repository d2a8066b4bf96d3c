# shmem4py: a bitwise atomic on int32 or int64 looks for a routine that OpenSHMEM does not have.
# The case is atomic/host/pes=2,dtype=int32,op=fetch_or
from shmem4py import shmem

word = shmem.zeros(1, "int32")
shmem.barrier_all()

shmem.atomic_fetch_or(word, 2, 1 - shmem.my_pe())  # raises AttributeError

shmem.barrier_all()
print(f"PE {shmem.my_pe()}: the word is {word[0]}, expected 2")
