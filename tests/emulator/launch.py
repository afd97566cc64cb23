"""``cupy.RawModule`` on the host. Unlike CuPy, it checks each launch against the kernel's C++ parameters."""

import ctypes
import functools
import itertools
import math
import re
import threading

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tests.emulator import build
from tests.emulator.arrays import Allocation, ndarray
from tests.emulator.state import GPU, KernelError, Launch

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024

# What may be passed as each type, or behind a pointer to it. Other structs, and void, take any bytes.
DTYPES = {
    "bool": "bool",
    "signed char": "int8",
    "unsigned char": "uint8 bool",
    "short int": "int16",
    "short unsigned int": "uint16",
    "int": "int32",
    "unsigned int": "uint32",
    "long long int": "int64",
    "long long unsigned int": "uint64",
    "f16": "float16",
    "float": "float32",
    "float4": "float32",
    "double": "float64",
}

_one_launch_at_a_time = threading.Lock()


class Parameter(ctypes.Structure):
    _fields_ = (("signature", ctypes.c_char_p), ("size", ctypes.c_long))

    @functools.cached_property
    def type(self):
        return re.search(r"T = (.*)\]", self.signature.decode())[1].replace(" __restrict__", "")


class Region(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("start", "size", "written", "writable"))


class Report(ctypes.Structure):
    _fields_ = (
        ("bytes_read", ctypes.c_uint64),
        ("bytes_written", ctypes.c_uint64),
        ("fault_address", ctypes.c_uint64),
        ("fault", ctypes.c_char * 256),
    )


class RawModule:
    def __init__(self, *, code, options, name_expressions):
        if "--fmad=false" not in options:
            raise NotImplementedError("the emulator never fuses a multiply and an add: pass --fmad=false")
        self._names = tuple(name_expressions)
        self._path = build.kernel_library(code, self._names)

    def get_function(self, name):
        if name not in self._names:
            raise KernelError(f"{name} is not among the module's name expressions")
        return RawKernel(name, self._path, self._names.index(name))

    def get_body(self, name):
        """What ``calls<F>`` calls. It can only check arguments."""
        return RawKernel(name, self._path, self._names.index(name), "body")


class RawKernel:
    def __init__(self, name, path, number, parameters="parameters"):
        self.name = name
        self._path = path
        self._runtime = ctypes.CDLL(build.runtime_library())
        library = ctypes.CDLL(path)
        self._entry = library[f"call_{number}"]

        list_parameters = library[f"{parameters}_{number}"]
        list_parameters.restype = ctypes.POINTER(Parameter)
        self._parameters = list(itertools.takewhile(lambda parameter: parameter.signature, list_parameters()))

        library.emu_image.restype = ctypes.c_uint64
        self._image, shared_start, shared_end = map(library.emu_image, range(3))
        self._shared_memory = Region(shared_start, shared_end - shared_start, 0, True)

    def __call__(self, grid, block, args):
        shape = self._checked_shape(grid, block)
        values = self._checked_values(args)
        addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        report = Report()
        with _one_launch_at_a_time:
            reachable = list(Allocation.with_address_taken)  # The list keeps them alive during the launch.
            regions = self._regions(args, reachable)
            failed = self._runtime.emu_launch(
                self._entry,
                addresses,
                (ctypes.c_uint * 6)(*shape),
                (Region * len(regions))(*regions),
                len(regions),
                ctypes.c_void_p(self._image),
                ctypes.byref(report),
            )
        if failed:
            offset = report.fault_address - self._image - 1
            line = f" {build.source_line(self._path, offset)}" if report.fault_address else ""
            raise KernelError(f"{self.name}{line}: {report.fault.decode()}")
        GPU.is_busy = True
        GPU.launches.append(Launch(self.name, grid, block, report.bytes_read, report.bytes_written))

    def check_arguments(self, args):
        """Refuse what `SharedKernels.call` must not be given. A host array stands for its upload or its address."""

        def uploaded(argument, parameter):
            if not isinstance(argument, np.ndarray):
                return argument
            return np.uint64(0) if parameter.type == "long long unsigned int" else ndarray(None, argument.copy())

        self._checked_values(list(itertools.starmap(uploaded, zip(args, self._parameters, strict=True))))

    def _checked_values(self, args):
        if len(args) != len(self._parameters):
            raise KernelError(f"{self.name} takes {len(self._parameters)} arguments, got {len(args)}")
        return [self._checked_value(n, argument) for n, argument in enumerate(args)]

    def _checked_shape(self, grid, block):
        shape = (*grid, 1, 1)[:3] + (*block, 1, 1)[:3]
        fits = all(1 <= extent <= most for extent, most in zip(shape, MAX_GRID + MAX_BLOCK, strict=True))
        if not fits or math.prod(block) > MAX_THREADS:
            raise KernelError(f"{self.name}: cannot launch a grid of {grid} with blocks of {block}")
        return shape

    def _checked_value(self, number, argument):
        """The bytes that the kernel receives for one argument."""
        parameter = self._parameters[number]
        is_pointer = parameter.type.endswith("*")
        if is_pointer:
            suits = isinstance(argument, ndarray)
        else:
            suits = isinstance(argument, np.generic | np.ndarray) and (argument.size, argument.nbytes) == (
                1,
                parameter.size,
            )
        dtypes = DTYPES.get(parameter.type.removeprefix("const ").removesuffix("*"))
        if not suits or (dtypes and argument.dtype.name not in dtypes.split()):
            found = f"{type(argument).__module__}.{type(argument).__name__} {getattr(argument, 'dtype', '')}"
            raise KernelError(f"{self.name}: argument {number} must be {parameter.type}, got {found}")
        if is_pointer and not argument.flags.c_contiguous:
            raise KernelError(f"{self.name}: argument {number} is not contiguous")
        return np.array(argument._values.ctypes.data, np.uint64) if is_pointer else np.array(argument)

    def _regions(self, args, reachable):
        """The memory that this launch may touch. Writable parts come first, so that an alias is checked for races."""
        regions = [self._shared_memory]
        for argument, parameter in zip(args, self._parameters, strict=True):
            if isinstance(argument, ndarray) and argument.size:
                writable = not parameter.type.startswith("const ")
                regions.append(_region(argument._allocation, *byte_bounds(argument._values), writable))
        regions += [_region(allocation, *span, True) for allocation in reachable for span in allocation.reachable]
        return sorted(regions, key=lambda region: not region.writable)


def _region(allocation, start, end, writable):
    return Region(start, end - start, allocation.written.ctypes.data + start - allocation.address, writable)
