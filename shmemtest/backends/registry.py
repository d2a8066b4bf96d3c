"""Finds backends by name. Other packages add theirs by entry point."""

from importlib.metadata import EntryPoint, entry_points

from shmemtest.backends.base import Backend, Settings
from shmemtest.errors import Unavailable, unknown

_GROUP = "shmemtest.backends"
_BUILT_IN = {
    "shm": "shmemtest.backends.reference.shm:Shm",
    "sim": "shmemtest.backends.reference.sim:Sim",
    "openshmem": "shmemtest.backends.openshmem.backend:OpenShmem",
    "nvshmem": "shmemtest.backends.nvshmem.backend:Nvshmem",
    "rocshmem": "shmemtest.backends.rocshmem.backend:Rocshmem",
    "aclshmem": "shmemtest.backends.aclshmem.backend:Aclshmem",
    "pto": "shmemtest.backends.pto.backend:Pto",
}


def backend_names() -> list[str]:
    return list(dict.fromkeys([*_BUILT_IN, *sorted(entry_points(group=_GROUP).names)]))


def backend_class(name: str) -> type[Backend]:
    name = name.lower()
    if name in _BUILT_IN:
        entry = EntryPoint(name, _BUILT_IN[name], _GROUP)
    elif name in backend_names():
        entry = entry_points(group=_GROUP)[name]
    else:
        raise unknown("backend", name, backend_names())
    try:
        loaded: type[Backend] = entry.load()
    except Exception as error:
        raise Unavailable(f"backend {name} does not load: {error!r}") from error
    return loaded


def open_backend(name: str, settings: Settings) -> Backend:
    return backend_class(name)(settings)
