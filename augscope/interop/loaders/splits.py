"""Taking batches from one split of a loader."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from augscope.core.sample import Split
from augscope.interop.loaders.batches import unbatched
from augscope.interop.loaders.items import read_item
from augscope.interop.pipelines.returned import Returned
from augscope.interop.pipelines.seeding import generators_of, seeded
from augscope.interop.user_code import blamed, is_users, printing_aside

_ROLES: dict[Split, str] = {"train": "train", "val": "val|dev", "test": "test"}


def is_stream(dataset: Any) -> bool:
    """Tell whether a Dataset's items come only one after another."""
    is_declared = any(base.__name__ == "IterableDataset" for base in type(dataset).__mro__)
    return is_declared or (hasattr(dataset, "__iter__") and not hasattr(dataset, "__getitem__"))


@dataclass
class SplitLoader:
    """One split's Dataset or DataLoader, `source`, which the user's code `code_name` has made."""

    name: str
    source: Any
    code_name: str
    layout: str | None = None

    @property
    def role(self) -> Split | None:
        """What its name says that it is for."""
        return next((role for role, words in _ROLES.items() if re.search(words, self.name.lower())), None)

    @property
    def is_wrapped(self) -> bool:
        """Whether it is a DataLoader."""
        return hasattr(self.source, "collate_fn") and hasattr(self.source, "dataset")

    @property
    def is_batched(self) -> bool:
        """Whether it collates several items into one."""
        return self.is_wrapped and self.source.batch_sampler is not None

    @property
    def dataset(self) -> Any:
        """The Dataset."""
        return self.source.dataset if self.is_wrapped else self.source

    @property
    def is_stream(self) -> bool:
        """Whether its items come only one after another, and cannot be asked for."""
        return is_stream(self.dataset)

    @property
    def workers(self) -> int:
        """How many processes it loads with."""
        return int(self.source.num_workers) if self.is_wrapped else 0

    @cached_property
    def generators(self) -> list[Any]:
        """The generators of random numbers that it holds."""
        return generators_of([self.dataset, getattr(self.source, "collate_fn", None)])

    def place(self, *, collating: bool = False) -> str | None:
        """Say where the user's own code makes an item, or a batch."""
        dataset = self.dataset
        while not is_users(_file_of(dataset)) and hasattr(dataset, "dataset"):
            dataset = dataset.dataset
        method = getattr(type(dataset), "__iter__" if self.is_stream else "__getitem__", None)
        function = self.source.collate_fn if collating and self.is_wrapped else method
        code = getattr(function, "__code__", None)
        if code is None or not is_users(code.co_filename):
            return None
        return f"{code.co_qualname} ({code.co_filename}, line {code.co_firstlineno})"

    def order(self, seed: int, most: int) -> list[Any]:
        """Return the indices of one epoch, or the first `most` of them."""
        with blamed(self.code_name), printing_aside(), seeded(seed, []):
            if self.is_stream:
                return list(range(sum(1 for _ in islice(self.dataset, most))))
            if not self.is_wrapped:
                count = len(self.dataset)
                return [number * count // min(count, most) for number in range(min(count, most))]
            if self.is_batched and self.source.batch_size is None:
                return list(islice((index for batch in self.source.batch_sampler for index in batch), most))
            return list(islice(self.source.sampler, most))

    def batches(self, indices: Sequence[Any]) -> list[list[Any]]:
        """Group indices as the loader would. Where it drops a short batch, that is filled up to an even size."""
        size = (self.source.batch_size or 2) if self.is_batched else 1
        batches = [list(indices[start : start + size]) for start in range(0, len(indices), size)]
        if batches and self.is_batched and self.source.drop_last and len(batches[-1]) % 2 > size % 2:
            batches[-1].append(indices[0])
        return batches

    def fetch(self, indices: Sequence[Any], seed: int) -> list[Returned]:
        """Make one batch in this process, with all randomness seeded."""
        with blamed(self.code_name), printing_aside(), seeded(seed, [self.generators]):
            return self.items(self.raw_batch(indices))

    def raw_batch(self, indices: Sequence[Any]) -> Any:
        """Return a batch as the user's code makes it."""
        if self.is_stream:
            items = [next(self._endless) for _ in indices]
        elif self.is_batched and getattr(self.dataset, "__getitems__", None):
            items = self.dataset.__getitems__(list(indices))
        else:
            items = [self.dataset[index] for index in indices]
        if self.is_batched:
            return self.source.collate_fn(items)
        return self.source.collate_fn(items[0]) if self.is_wrapped else items[0]

    @cached_property
    def _endless(self) -> Iterator[Any]:
        def items() -> Iterator[Any]:
            while True:
                stream = iter(self.dataset)
                yield next(stream)
                yield from stream

        return items()

    def items(self, batch: Any) -> list[Returned]:
        """Read the items of a batch, as copies, which later changes to the user's own arrays do not reach."""
        return [read_item(item, self.layout) for item in unbatched(batch, self.is_batched)]

    def epoch(self, number: int, most: int) -> Iterator[Returned]:
        """Yield at most `most` items of a real epoch, from the loader's own workers."""
        with blamed(self.code_name), printing_aside():
            self.announce_epoch(number)
            if self.is_wrapped or self.is_stream:
                batches = iter(self.source)
            else:
                batches = (self.dataset[index] for index in self.order(number, most))
        while most > 0:
            with blamed(self.code_name), printing_aside():
                items = [item for batch in islice(batches, 1) for item in self.items(batch)]
            if not items:
                return
            yield from items[:most]
            most -= len(items)

    def announce_epoch(self, number: int) -> None:
        """Call ``set_epoch`` wherever it is offered, as a training loop does."""
        for part in (self.dataset, getattr(self.source, "sampler", None)):
            if hasattr(part, "set_epoch"):
                part.set_epoch(number)  # type: ignore[union-attr]


def _file_of(dataset: Any) -> str:
    code = getattr(getattr(type(dataset), "__getitem__", None), "__code__", None)
    return code.co_filename if code else "<frozen>"
