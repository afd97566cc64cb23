"""How the CPU kernels are compiled: on first use, once per machine, and with as little code around them as may be.

Numba's cache watches only the file of each kernel. After changing a shared file, such as ``_memory.py``, delete the
``*.nbi`` files of the kernels that use it.
"""

from typing import Any

import numpy as np
from numba import extending

from .compiling import jit

# Kernels allocate nothing, so they need no reference counting, and they divide only by what has been checked.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

kernel = jit(**_OPTIONS)
"""For a function that Python calls."""

subroutine = extending.register_jitable(**_OPTIONS)
"""For one that only kernels call. It is cached as a part of them."""

intrinsic: Any = extending.intrinsic
"""For one that is written in LLVM's terms. Callers leave out its first parameter, which type checkers cannot know."""

as_int: Any = np.int64
"""A cast to the integer of kernels. Numba's ``int`` would leave an unsigned number unsigned."""
