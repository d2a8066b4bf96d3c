"""`shmemtest-hipcc`: a stand-in for hipcc that compiles HIP programs to run on an x86-64 CPU.

clang compiles the host side as usual, and the device side as for a real AMD GPU, so the code that
is tested is the code that a GPU would get. The device's LLVM module is then changed to run on
the CPU, and linked with a runtime that plays the part of the GPU.

    command.py       reads hipcc's command line, and compiles and links
    clang.py         finds and runs clang
    llvm.py          calls LLVM's C interface, through which all changes to a module are made
    retarget.py      turns a module for the GPU into one for the CPU, using the next four
    instructions.py  replaces AMD's builtins and inline assembly
    shared_memory.py gives each workgroup its own `__shared__` variables
    lockstep.py      adds the calls that keep the lanes of a wave in lockstep
    symbols.py       keeps device symbols apart from the host's, and tells the runtime of them
    runtime/         the emulated GPU, and HIP's host functions
    rocm/            HIP's headers and CMake packages, laid out as in a ROCm installation
"""
