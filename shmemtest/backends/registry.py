"""Finds backends by name, or in a user's file. Other packages add theirs by entry point."""

import os
import sys
import traceback
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType

from shmemtest.backends.base import Backend, Settings
from shmemtest.errors import BadInput, Unavailable, unknown
from shmemtest.plan.sites import testers_code

_GROUP = "shmemtest.backends"
_BUILT_IN = {
    "shm": "shmemtest.backends.reference.shm:Shm",
    "sim": "shmemtest.backends.reference.sim:Sim",
    "openshmem": "shmemtest.backends.openshmem.backend:OpenShmem",
    "nvshmem": "shmemtest.backends.nvshmem.backend:Nvshmem",
    "rocshmem": "shmemtest.backends.rocshmem.backend:Rocshmem",
    "aclshmem": "shmemtest.backends.aclshmem.backend:Aclshmem",
    "pto": "shmemtest.backends.pto.backend:Pto",
    "shmem4py": "shmemtest.backends.bindings.shmem4py:Shmem4py",
    "nvshmem4py": "shmemtest.backends.bindings.nvshmem4py:Nvshmem4py",
    "torch": "shmemtest.backends.bindings.torch:Torch",
}


def backend_names() -> list[str]:
    return list(dict.fromkeys([*_BUILT_IN, *sorted(entry_points(group=_GROUP).names)]))


def backend_class(name: str) -> type[Backend]:
    if name.endswith(".py"):
        return _backend_in(name)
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


@cache
def _backend_in(path: str) -> type[Backend]:
    """Run a user's file, and return its backend, whose name becomes the path as it was given."""
    from shmemtest.suite.files import read

    source, place = read(path), os.path.abspath(path)
    module = ModuleType(f"shmemtest_backend_{len(sys.modules)}")
    module.__file__, sys.modules[module.__name__] = place, module
    sys.path.append(os.path.dirname(place))  # its library may lie beside it
    try:
        with testers_code():
            exec(compile(source, place, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == place]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        told = f"{path}:{line}: {type(error).__name__}: {getattr(error, 'msg', error)}"
        raise (Unavailable if isinstance(error, ModuleNotFoundError) else BadInput)(told) from None
    classes = [each for each in vars(module).values() if isinstance(each, type)]
    own = [cls for cls in classes if issubclass(cls, Backend) and cls.__module__ == module.__name__]
    if not own:
        raise BadInput(f"{path} defines no backend: no class there is a PythonBackend or a Dialect")
    own[-1].name = path
    return own[-1]


def open_backend(name: str, settings: Settings) -> Backend:
    return backend_class(name)(settings)
