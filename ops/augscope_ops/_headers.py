"""Kernels that share more than the common header with those of another operator."""

from collections.abc import Iterable

from ._cuda import COMMON_HEADER, Kernels


class KernelsWithHeader(Kernels):
    """Like `Kernels`, with one more header of this folder pasted in front of the source."""

    def __init__(self, beside: str, header: str, filename: str, names: Iterable[str]) -> None:
        super().__init__(beside, filename, names)
        self.header = COMMON_HEADER.with_name(header)

    def source(self) -> str:
        paths = (COMMON_HEADER, self.header, self.path)
        return "".join(f'#line 1 "{path.name}"\n{path.read_text(encoding="utf-8")}' for path in paths)
