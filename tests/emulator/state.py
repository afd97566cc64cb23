"""What the emulated GPU has done so far, and how much memory it has."""

from dataclasses import dataclass, field


class KernelError(Exception):
    """A fault that a real GPU would turn into a crash or, worse, into a wrong result now and then."""


class OutOfMemoryError(MemoryError):
    """Stands in for ``cupy.cuda.memory.OutOfMemoryError``."""


@dataclass(frozen=True)
class Launch:
    """One kernel launch, with the bytes of global memory that its threads asked for."""

    name: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    bytes_read: int
    bytes_written: int


@dataclass
class EmulatedGpu:
    """Counters for tests to read. An allocation that would pass `memory_limit` bytes fails.

    `is_busy` says whether a real GPU might still be at work: something was queued since the host last waited.
    `cupy_operations` counts the copies and computations for which CuPy would launch kernels of its own.
    """

    memory_limit: int | None = None
    memory_in_use: int = 0
    peak_memory: int = 0
    uploads: int = 0
    downloads: int = 0
    cupy_operations: int = 0
    bytes_uploaded: int = 0
    bytes_downloaded: int = 0
    launches: list[Launch] = field(default_factory=list)
    is_busy: bool = False

    def reset_counters(self):
        """Start counting afresh, say after the inputs have been uploaded."""
        self.uploads = self.downloads = self.bytes_uploaded = self.bytes_downloaded = 0
        self.cupy_operations = 0
        self.peak_memory = self.memory_in_use
        self.launches = []

    def reserve(self, size):
        if self.memory_limit is not None and self.memory_in_use + size > self.memory_limit:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        self.memory_in_use += size
        self.peak_memory = max(self.peak_memory, self.memory_in_use)


GPU = EmulatedGpu()
