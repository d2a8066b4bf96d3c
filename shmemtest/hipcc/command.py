"""The `shmemtest-hipcc` command: reads hipcc's command line, and compiles and links."""

import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shmemtest import __version__
from shmemtest.backends.native import cache
from shmemtest.errors import Unusable
from shmemtest.hipcc import clang
from shmemtest.hipcc.clang import CompileError, ToolFailed
from shmemtest.hipcc.retarget import TRIPLE, retarget

HELP = """\
Usage: shmemtest-hipcc [hipcc's options] FILE...

Compiles and links HIP programs to run on this machine's CPU, with no GPU.

  --offload-arch=ARCH  The GPU to compile as. If there are several, the first
                       counts. Default: gfx90a. gfx1100 has waves of 32.
  -fsanitize=address   Check the host's and the device's accesses.
  --print-rocm-path    Print the folder of HIP's headers and CMake packages.
  --version            Print this compiler's version, and clang's.

When a program runs, $SHMEMTEST_HIP_SEED varies how its waves take turns."""

_HERE = Path(__file__).parent
_ROCM = _HERE / "rocm"
_DEFAULT_ARCH = "gfx90a"
_WITH_VALUE = (
    "-D", "-U", "-I", "-include", "-isystem", "-iquote", "-idirafter", "-isysroot", "-Xclang",
    "-MF", "-MT", "-MQ", "-mllvm", "-Xarch_host", "-imacros", "--sysroot", "-B", "-target",
)  # fmt: skip
_LINKER_PREFIXES = ("-l", "-L", "-Wl,", "-shared", "-static", "-rdynamic", "-pie", "-no-pie")
_LINKER_FILE = re.compile(r"(?!-).*\.(o|a|so(\.\d+)*)")
# All device code is relocatable here, and the runtime stands in for these libraries.
_IGNORED = ("--hip-link", "-fgpu-rdc", "-fno-gpu-rdc", "-lamdhip64", "-lhiprtc", "-lhsa-runtime64")
_ROCM_ONLY = ("-gno-heterogeneous-dwarf",)
_HOST_ONLY_PREFIXES = ("-M", "-fsanitize", "-fprofile", "-fcoverage", "-fcf-protection", "-O", "-g")


@dataclass
class Command:
    """A command line, sorted by what each word is for."""

    sources: list[tuple[str, str]] = field(default_factory=list)  # each with its language
    link_inputs: list[str] = field(default_factory=list)  # in order, the sources among them
    flags: list[tuple[str, ...]] = field(default_factory=list)  # each with its value, if any
    device_flags: list[str] = field(default_factory=list)
    archs: list[str] = field(default_factory=list)
    output: str | None = None

    def has(self, *options: str) -> bool:
        return any(flag[0] in options for flag in self.flags)

    def words(self, *left_out: str) -> list[str]:
        """The flags, less those that begin in one of these ways."""
        return [word for flag in self.flags if not flag[0].startswith(left_out) for word in flag]


def parse(arguments: Sequence[str]) -> Command:
    command, language = Command(), "none"
    words = _expanded(arguments)

    def value_of(option: str) -> str:
        if (value := next(words, None)) is None:
            raise CompileError(f"{option} needs a value")
        return value

    for word in words:
        if word in _IGNORED:
            continue
        if word.startswith("-o"):
            command.output = word[2:] or value_of(word)
        elif word.startswith("-x"):
            language = word[2:] or value_of(word)
        elif word.startswith(("--offload-arch=", "--amdgpu-target=")):
            command.archs += word.partition("=")[2].split(",")
        elif word == "-Xarch_device":
            if (flag := value_of(word)) not in _ROCM_ONLY:
                command.device_flags.append(flag)
        elif word in _WITH_VALUE:
            command.flags.append((word, value_of(word)))
        elif word in ("-Xlinker", "-l", "-L", "-z", "-u", "-T", "-rpath"):
            command.link_inputs += [word, value_of(word)]
        elif word.startswith(_LINKER_PREFIXES) or _LINKER_FILE.fullmatch(word):
            command.link_inputs.append(word)
        elif word.startswith("-"):
            command.flags.append((word,))
        else:
            is_c = language == "c" or (language == "none" and word.endswith(".c"))
            command.sources.append((word, "c" if is_c else "hip"))
            command.link_inputs.append(word)
    return command


def _expanded(arguments: Sequence[str]) -> Iterator[str]:
    """Build tools pass a long command line in a file, as `@FILE`."""
    for argument in arguments:
        if argument.startswith("@"):
            try:
                yield from shlex.split(Path(argument[1:]).read_text())
            except ValueError as error:
                raise CompileError(f"cannot read the options in {argument[1:]}: {error}") from None
        else:
            yield argument


def _language_flags(command: Command, language: str) -> list[str]:
    if language == "c":
        return ["-x", "c"]
    arch = command.archs[0] if command.archs else _DEFAULT_ARCH
    has_short_waves = re.match(r"gfx1\d\d\w", arch) and not command.has("-mwavefrontsize64")
    return [
        *("-x", "hip", f"--offload-arch={arch}", "-fgpu-rdc", "-nogpulib"),
        *(f"--rocm-path={_ROCM}", f"--hip-version={(_ROCM / '.info/version').read_text().strip()}"),
        *("-isystem", str(_ROCM / "include"), "-D__HIP_PLATFORM_AMD__=1"),
        *(f'-DHIPCPU_ARCH="{arch}"', f"-DHIPCPU_WAVE_SIZE={32 if has_short_waves else 64}"),
        # Device code calls the runtime's printf as it would any other function.
        *("-fno-builtin-printf", "-Xclang", "-fcuda-allow-variadic-functions"),
    ]


def compile_source(command: Command, source: str, language: str, output: Path, work: Path) -> None:
    common = [*_language_flags(command, language), "-c", source]
    if language == "c":
        clang.run("clang", *command.words("-std=c++", "-std=gnu++"), *common, "-o", output)
        return
    # Both sides name the unit's static kernels after this id.
    unit_id = cache.digest(source, Path(source).read_bytes(), *command.words("-M", "-I"))
    common += ["-fuse-cuid=none", "-Xclang", f"-cuid={unit_id}"]
    host, gpu, cpu, device = (work / name for name in ("host.o", "gpu.bc", "cpu.bc", "device.o"))

    host_flags = [*command.words(), *_dependency_flags(command, output), "-ffunction-sections"]
    no_gpu_binary = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", "/dev/null"]
    clang.run("clang++", *host_flags, *common, "--cuda-host-only", *no_gpu_binary, "-o", host)

    # At -O1 clang marks no function `noinline`. `retarget` does the optimising.
    unoptimised = ["-O1", "-Xclang", "-disable-llvm-passes", "-fno-strict-aliasing", "-w"]
    device_flags = [*command.words(*_HOST_ONLY_PREFIXES), *command.device_flags, *unoptimised]
    if command.has("-g", "-ggdb", "-g1", "-g2", "-g3", "-gline-tables-only"):
        device_flags.append("-gline-tables-only")
    clang.run("clang++", *device_flags, *common, "--cuda-device-only", "-emit-llvm", "-o", gpu)

    sanitize = any(re.fullmatch(r"-fsanitize=.*\baddress\b.*", word) for word in command.words())
    try:
        retarget(gpu, cpu, sanitize=sanitize)
    except CompileError as error:
        raise CompileError(f"{source}: {error}") from None
    cpu_flags = [f"--target={TRIPLE}", "-O0", "-fPIC", "-mcx16", "-ffunction-sections", "-w"]
    if sanitize:
        cpu_flags += ["-fsanitize=address", "-fsanitize-address-use-after-return=never"]
    clang.run("clang++", *cpu_flags, "-c", cpu, "-o", device)
    clang.run("ld.lld", "--relocatable", host, device, "-o", output)


def _dependency_flags(command: Command, output: Path) -> list[str]:
    """With -MD, clang would name its list of headers after our temporary object."""
    flags = []
    if command.has("-MD", "-MMD"):
        if not command.has("-MF"):
            flags += ["-MF", str(output.with_suffix(".d"))]
        if not command.has("-MT", "-MQ"):
            flags += ["-MQ", str(output)]
    return flags


def link(command: Command, work: Path) -> None:
    objects = {}
    for number, (source, language) in enumerate(command.sources):
        objects[source] = work / f"{number}-{Path(source).stem}.o"
        compile_source(command, source, language, objects[source], work)
    inputs = [objects.get(word, word) for word in command.link_inputs]
    # As in HIP's own link, a missing function matters only if something uses it.
    linker = ["-fuse-ld=lld", "-Wl,--gc-sections", "-Wno-unused-command-line-argument", "-pthread"]
    output = ["-o", command.output or "a.out"]
    clang.run("clang++", *command.words("-M"), *linker, *inputs, _runtime_object(), *output)


def _runtime_object() -> Path:
    """The compiled runtime, from the build cache."""
    name = f"hip-runtime-{_identity()}.o"
    if found := cache.file(name):
        return found
    with cache.temporary_folder() as work:
        sources = sorted((_HERE / "runtime").glob("*.cpp"))
        (work / "runtime.cpp").write_text("".join(f"#include <{each.name}>\n" for each in sources))
        flags = ["-std=c++17", "-O2", "-fPIC", "-fno-semantic-interposition"]
        folders = [f"-I{_HERE / 'runtime'}", f"-I{_ROCM / 'include'}"]
        clang.run("clang++", *flags, *folders, "-c", work / "runtime.cpp", "-o", work / "runtime.o")
        return cache.keep_file(name, work / "runtime.o")


def _identity() -> str:
    """Changes whenever this compiler's output may, so that build caches can depend on it."""
    files = sorted(path for path in _HERE.rglob("*") if path.suffix in (".py", ".h", ".cpp"))
    return cache.digest(clang.full_version(), *(path.read_bytes() for path in files))


def run(arguments: Sequence[str]) -> None:
    command = parse(arguments)
    if command.has("--help", "-h"):
        print(HELP)
    elif command.has("--print-rocm-path"):
        print(_ROCM)
    elif command.has("--version") or list(arguments) == ["-v"]:
        print(f"shmemtest-hipcc {__version__} ({_identity()}): HIP on the CPU")
        print(f"clang version {clang.full_version()}")
    elif any(flag[0].startswith(("-print-", "--print-", "-dump")) for flag in command.flags):
        clang.run("clang++", *command.words())
    elif not command.link_inputs:
        raise CompileError("no input files; see --help")
    elif command.has("-E", "-M", "-MM", "-fsyntax-only"):
        output = ["-o", command.output] if command.output else []
        side = [] if command.has("--cuda-device-only") else ["--cuda-host-only"]
        for source, language in command.sources:
            flags = [*command.words(), *_language_flags(command, language), *side]
            clang.run("clang++", *flags, source, *output)
    elif command.has("-S", "-emit-llvm", "--genco", "--cuda-device-only", "--offload-device-only"):
        raise CompileError("only objects and programs can be made, not assembly or GPU binaries")
    elif command.has("-c") and command.output and len(command.sources) > 1:
        raise CompileError("-o names one object, but there are several sources")
    else:
        with tempfile.TemporaryDirectory(prefix="shmemtest-hipcc-") as work:
            if command.has("-c"):
                for source, language in command.sources:
                    target = Path(command.output or f"{Path(source).stem}.o")
                    compile_source(command, source, language, target, Path(work))
            else:
                link(command, Path(work))


def main() -> int:
    try:
        run(sys.argv[1:])
    except (CompileError, Unusable, OSError) as error:
        print(f"shmemtest-hipcc: error: {error}", file=sys.stderr)
        return 1
    except ToolFailed:
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
