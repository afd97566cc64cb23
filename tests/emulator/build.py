"""Compile kernels and the runtime with g++. Libraries are kept under build/, named by what went into them."""

import functools
import hashlib
import subprocess
import tempfile
from pathlib import Path

from tests.emulator.state import KernelError

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / "build" / "emulator"

# Fortified longjmp refuses to change stacks, and contraction would fuse what --fmad=false keeps apart.
COMMON_FLAGS = ("-std=c++17", "-fPIC", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-ffp-contract=off")
KERNEL_FLAGS = (
    "-O1",
    "-gdwarf-4",  # With version 5, addr2line gets some file names wrong.
    "-g1",
    "-nostdinc",
    "-fno-builtin",
    "-fno-exceptions",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",  # Or two modules would share the shared variables of templates that have the same name.
    "-fsanitize=thread,alignment,bounds,shift,signed-integer-overflow,integer-divide-by-zero,float-cast-overflow",
    "--param=tsan-instrument-func-entry-exit=0",
)


@functools.cache
def runtime_library():
    return _build((HERE / "runtime.cpp").read_text(), ("-O2", "-fno-semantic-interposition"))


def kernel_library(code, names):
    """A library that exports ``call_N`` and ``parameters_N`` for the N-th of `names`.

    For ``calls<F>``, ``body_N`` lists the parameters of F.
    """
    exports = "".join(
        f'extern "C" void call_{n}(void** addresses) {{ emu_call({name}, addresses); }}\n'
        f'extern "C" const emu_parameter* parameters_{n}() {{ return emu_parameters({name}); }}\n'
        for n, name in enumerate(names)
    )
    exports += "".join(
        f'extern "C" const emu_parameter* body_{n}() {{ return emu_parameters({name[len("calls<") : -1]}); }}\n'
        for n, name in enumerate(names)
        if name.startswith("calls<")
    )
    header = (HERE / "cuda_host.h").read_text()
    source = f'#line 1 "cuda_host.h"\n{header}{code}\n#line 1 "exports"\n{exports}'
    return _build(source, KERNEL_FLAGS, (str(runtime_library()),))


def source_line(library, offset):
    """The innermost line of a kernel's own source at a code offset, such as ``nms.cu:19``."""
    lines = _run("addr2line", "--basenames", "--inlines", "-e", library, hex(offset)).splitlines()
    return next((line.split()[0] for line in lines if not line.startswith("cuda_host.h")), "")


def _build(source, flags, libraries=()):
    library = CACHE / f"{hashlib.sha256(repr((source, COMMON_FLAGS, flags, libraries)).encode()).hexdigest()[:24]}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:  # Several test processes may build at once.
            code, linked = Path(folder, "code.o"), Path(folder, "linked.so")
            _run("g++", *COMMON_FLAGS, *flags, "-c", "-xc++", "-", "-o", code, text=source)
            # Linked without the sanitizer flags, so that the hooks come from our runtime.
            _run("g++", "-shared", "-Wl,-z,defs", "-Wl,-Bsymbolic", code, *libraries, "-o", linked)
            linked.replace(library)
    return library


def _run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        raise KernelError(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout
