"""The GPU libraries' dialects for `shmemtest repro`."""
