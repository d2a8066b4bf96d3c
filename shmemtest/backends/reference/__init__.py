"""Our own reference library: the `shm` and `sim` backends."""
