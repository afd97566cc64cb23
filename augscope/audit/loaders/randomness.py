"""Checks that need no probe: what a loader gives when it is asked for the same items again."""

from __future__ import annotations

import hashlib
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from types import FrameType
from typing import Any

import numpy as np

from augscope.audit import kinds
from augscope.audit.evidence import as_it_came
from augscope.audit.lines import SourceLine, overwrites_images, watch, writing_line
from augscope.core.findings import Finding
from augscope.core.progress import Progress
from augscope.core.sample import Sample
from augscope.interop.loaders.batches import unbatched
from augscope.interop.loaders.items import read_item
from augscope.interop.loaders.splits import SplitLoader
from augscope.interop.pipelines import Returned
from augscope.interop.pipelines.seeding import generators_of, global_generators, is_generator, seeded, state_of
from augscope.interop.user_code import blamed, printing_aside

_TRIES = 10
_BATCHES = 12
"""That each worker makes of the same two items."""

_BY_CHANCE = 1e-3
"""How likely sound code may be to repeat itself as it was seen to."""

_IN_PLACE = (
    "An array that the Dataset keeps is written to, perhaps through a view or a tensor from torch.from_numpy. Copy it "
    "first."
)
_COPIED_GENERATOR = (
    "A generator that is made before the workers start is copied into each of them, as that of Albumentations' or "
    "MONAI's Compose is. Seed it in worker_init_fn from torch.initial_seed(), or use PyTorch's own generator."
)
_FIXED_SEED = "The workers start each epoch from the same state. Seed them from torch.initial_seed(), which changes."
_SEEDS_ITSELF = "A generator is seeded with a fixed number, such as the index, each time that an item is made."
_SHARED_TRANSFORM = (
    "It has the training transform, as both halves of a random_split have. Make a second Dataset with a transform of "
    "its own, and take the same indices from that."
)


def digest_of(items: Sequence[Returned], *, image: bool = True) -> bytes:
    """Return a hash of some items' labels, and unless told of their images."""
    digest = hashlib.blake2b(digest_size=16)
    for item in items:
        for array in (item.image if image else None, item.mask, *item.columns().values()):
            if array is not None:
                digest.update(array.tobytes())
        digest.update(repr(item.class_weights).encode())
    return digest.digest()


def _pair(first: Returned, second: Returned) -> tuple[Sample, Sample]:
    like = Sample("", np.zeros((0, 0, 0), np.uint8))
    return as_it_came(first, like), as_it_came(second, like)


def _small_batches(loader: SplitLoader, order: Sequence[Any]) -> list[list[Any]]:
    """Return batches of two items, since a collate_fn that mixes cannot do with one."""
    return [batch[:2] for start in range(0, len(order), 2) for batch in loader.batches(order[start : start + 2])]


def changed_in_place(loader: SplitLoader, order: Sequence[Any], progress: Progress) -> Finding | None:
    """Ask for items twice with one seed. Labels drift if they alone differ, and images if stored ones are rewritten."""
    batches = _small_batches(loader, order)
    may_be_images = True
    for seed in range(_TRIES):
        progress(0, 0, "Asking for items again")
        fetch = partial(loader.fetch, batches[seed % len(batches)], seed)
        for before, after in zip(fetch(), fetch(), strict=False):
            has_other_labels = digest_of([before], image=False) != digest_of([after], image=False)
            if np.array_equal(before.image, after.image, equal_nan=before.image.dtype.kind == "f"):
                if has_other_labels:
                    line = writing_line(fetch, loader.dataset)
                    return _input_changed(loader, "the same image with other labels", line, _pair(before, after))
            elif may_be_images:
                if overwrites_images(fetch, loader.dataset):
                    return _input_changed(loader, "other pixels, since stored ones change", None, _pair(before, after))
                may_be_images = False
    return None


def _input_changed(loader: SplitLoader, what: str, line: SourceLine | None, evidence: tuple[Sample, Sample]) -> Finding:
    message = f"Asked for an item of {loader.name} twice, it gives {what}."
    is_hidden = loader.workers > 0 and not loader.source.persistent_workers
    if is_hidden:
        message += " Only the new workers of each epoch hide that: it shows with none, or persistent ones."
    else:
        message += " They drift further in each epoch."
    place = str(line) if line else loader.place()
    return kinds.INPUT_CHANGED(message, cause=_IN_PLACE, fault=not is_hidden, transform=place, evidence=evidence)


def two_draws(loader: SplitLoader, order: Sequence[Any], progress: Progress) -> tuple[Returned, Returned] | None:
    """Return two different images that the same item gave, if it gives such."""
    batches = _small_batches(loader, order)
    for seed in range(2 * _TRIES):
        progress(0, 0, "Asking for items again")
        first, second = (loader.fetch(batches[seed % len(batches)], 2 * seed + each) for each in range(2))
        for one, other in zip(first, second, strict=False):
            if not np.array_equal(one.image, other.image, equal_nan=one.image.dtype.kind == "f"):
                return one, other
    return None


def random_validation(loader: SplitLoader, order: Sequence[Any], progress: Progress) -> Finding | None:
    """Report a split for validation whose images change from one epoch to the next."""
    if draws := two_draws(loader, order, progress):
        message = f"The same item of {loader.name} comes back with different images, so its scores are not repeatable."
        return kinds.VAL_AUGMENTED(message, evidence=_pair(*draws))
    return None


def with_shared_dataset(finding: Finding, loader: SplitLoader, training: SplitLoader | None) -> Finding:
    """Name the cause of random validation, where it has the very Dataset or transform that training has."""
    if training is None:
        return finding
    first, second = (getattr(each.dataset, "dataset", each.dataset) for each in (loader, training))
    transforms = [getattr(each, "transform", None) for each in (first, second)]
    is_shared = first is second or (transforms[0] is transforms[1] is not None)
    return replace(finding, cause=_SHARED_TRANSFORM) if is_shared else finding


def seeds_itself(loader: SplitLoader, order: Sequence[Any], is_random: bool) -> Finding | None:
    """See whether a generator ends in the same state after an item, however all were seeded before it."""
    if any("epoch" in name for name in dir(getattr(loader.dataset, "dataset", loader.dataset))):
        return None
    batch, states = _small_batches(loader, order)[0], []
    for seed in (1, 2):
        with blamed(loader.code_name), printing_aside(), seeded(seed, [loader.generators]):
            made = _local_generators(lambda: loader.raw_batch(batch))
            generators = [*global_generators(), *([] if is_random else [*generators_of(loader.dataset), *made])]
            states.append(list(map(state_of, generators)))
    if not any(first == second for first, second in zip(*states, strict=False)):
        return None
    message = f"Each item of {loader.name} gets the same random numbers in every epoch."
    return kinds.SAME_DRAWS(message, cause=_SEEDS_ITSELF, transform=loader.place())


def _local_generators(run: Callable[[], object]) -> list[Any]:
    """Return the generators that the user's functions hold in their variables during a call."""
    found: list[Any] = []

    def on_event(frame: FrameType, event: str) -> None:
        if event == "return":
            found.extend(each for each in frame.f_locals.values() if is_generator(each))

    watch(run, on_event)
    return [each for each in found if not isinstance(each, random.SystemRandom)]


@dataclass(frozen=True)
class _DigestingCollate:
    """A collate_fn that returns a hash of the batch. With `pins`, it then resets the global generators.

    Those are seeded anew in each worker, so with them pinned, all that differs comes from the others.
    """

    collate: Callable[[Any], Any]
    pins: bool

    def __call__(self, items: Any) -> bytes:
        digest = digest_of([read_item(item, None) for item in unbatched(self.collate(items), True)])
        if self.pins:
            for generator in global_generators():
                (getattr(generator, "manual_seed", None) or generator.seed)(0)
        return digest


def _epochs(loader: SplitLoader, batch: Sequence[Any], pins: bool) -> Iterator[Iterator[bytes]]:
    """Yield the epochs of a DataLoader like the user's, in which every worker makes the same batch again and again."""
    source, workers = loader.source, min(loader.workers, 2)
    kind = [base for base in type(source).__mro__ if base.__name__ == "DataLoader"][-1]
    names = ("worker_init_fn", "persistent_workers", "generator", "multiprocessing_context")
    twin = kind(
        loader.dataset,
        batch_sampler=[list(batch)] * (workers * _BATCHES),
        num_workers=workers,
        collate_fn=_DigestingCollate(source.collate_fn, pins),
        **{name: getattr(source, name) for name in names},
    )
    for number in count():
        loader.announce_epoch(number)
        yield iter(twin)


def _repeats(first: Sequence[bytes], second: Sequence[bytes]) -> bool:
    """Whether two workers' batches are the same, and too varied for that to be chance. The first may warm a cache."""
    first, second = first[1:], second[1:]
    chance = sum((times / len(first)) ** 2 for times in Counter(first).values()) ** len(first)
    return first == second and chance < _BY_CHANCE


def repeated_by_workers(loader: SplitLoader, order: Sequence[Any], progress: Progress) -> Finding | None:
    """Compare the draws of two real workers, and of two epochs."""
    workers, batch = min(loader.workers, 2), _small_batches(loader, order)[0]
    for pins in (False, True):
        with blamed(loader.code_name), printing_aside(), seeded(3, []):
            epochs = []
            for epoch in islice(_epochs(loader, batch, pins), 2):
                digests = []
                for digest in epoch:
                    progress(0, 0, "Comparing the workers")
                    digests.append(digest)
                epochs.append([digests[worker::workers] for worker in range(workers)])
                if len(set(digests[workers:])) == 1:
                    break
        across_workers = workers > 1 and _repeats(*epochs[0])
        has_own_epochs = "__iter__" in vars(type(loader.source)) and type(loader.source).__name__ != "DataLoader"
        across_epochs = len(epochs) > 1 and not has_own_epochs and _repeats(epochs[0][0], epochs[1][0])
        if across_workers or across_epochs:
            who = [name for name, repeats in (("workers", across_workers), ("epochs", across_epochs)) if repeats]
            message = f"The {' and the '.join(who)} of {loader.name} repeat one another's random numbers."
            is_copied = across_workers or not loader.source.worker_init_fn
            cause = _COPIED_GENERATOR if is_copied and loader.generators else _FIXED_SEED
            return kinds.SAME_DRAWS(message, cause=cause, transform=loader.place())
    return None


def repeated_stream(loader: SplitLoader, alone: int, most: int) -> Finding | None:
    """Report an IterableDataset that has `alone` items, and that each worker yields in full."""
    if loader.workers < 2 or alone >= most:
        return None
    together = sum(1 for _ in loader.epoch(0, most * loader.workers))
    if together < 1.5 * alone:
        return None
    message = f"{loader.name} has {alone} items, and its {loader.workers} workers yield {together} in an epoch."
    cause = "Each worker runs through the whole IterableDataset. Divide it by torch.utils.data.get_worker_info()."
    return kinds.SAME_DRAWS(message, cause=cause, transform=loader.place())
