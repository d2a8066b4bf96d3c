"""Our own SHMEM library, written in Python, and the backends `shm` and `sim` that run it.

`library.Reference` implements the routines over a `fabric.Fabric`, and `interpreter` calls them as
a plan says. `shm` gives it a fabric that delivers at once; `sim`, one that delivers late.
"""
