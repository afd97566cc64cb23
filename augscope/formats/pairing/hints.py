"""Which image a single uploaded file is about, where the user has said so or the order of arrival shows it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from augscope.formats.pairing.finder import best
from augscope.formats.pairing.paths import is_only_mask_words, stem_of
from augscope.formats.storage.files import File, Location
from augscope.formats.storage.tree import FileTree


class ImageHints:
    """Answers for a mask or a label file, by its name in the tree, with positions among `images`."""

    def __init__(self, tree: FileTree, images: Sequence[File]) -> None:
        self._tree = tree
        self._images = images

    @cached_property
    def _positions(self) -> dict[Location | None, int]:
        return {file.location: at for at, file in enumerate(self._images)}

    @cached_property
    def _by_turn(self) -> dict[int, list[int]]:
        turns = defaultdict(list)
        for at in range(len(self._images)):
            turns[self._turn_of(at)].append(at)
        return dict(sorted(turns.items()))

    def _turn_of(self, at: int) -> int:
        return self._tree.turn_of(self._images[at].name)

    def is_single(self, name: str) -> bool:
        """Tell whether a file arrived as itself, and so has no folders to say where it belongs."""
        given = self._tree.input_of(name)
        return given.turn > 0 and not given.is_bundle

    def said(self, name: str) -> int | None:
        """Return the image that the user has chosen for a file, if it is there."""
        image = self._tree.input_of(name).image
        return self._positions.get(image) if image else None

    def nearest(self, name: str, candidates: Sequence[int]) -> list[int]:
        """Of the images that a file's name suits, return those that came with it, were in view, or came last before."""
        given = self._tree.input_of(name)

        def rank(at: int) -> tuple[bool, bool, bool, int]:
            turn = self._turn_of(at)
            is_in_view = self._images[at].location == given.beside
            return turn == given.turn, is_in_view, turn < given.turn, -abs(turn - given.turn)

        return best(candidates, rank)

    def guesses(self, name: str) -> list[int]:
        """Return the images, likeliest first, that a single file may be about although its name leads to none.

        A name such as dog_mask is about a dog that is still to come, unless there was only one image to choose from.
        """
        if not self.is_single(name):
            return []
        given = self._tree.input_of(name)
        so_far = [at for turn, members in self._by_turn.items() if turn <= given.turn for at in members]
        if len(so_far) > 1 and given.role == "auto" and not is_only_mask_words(stem_of(name)):
            return []
        if given.turn in self._by_turn:
            together = self._by_turn[given.turn]
            return together if len(together) == 1 else []
        guesses = [self._positions[given.beside]] if given.beside in self._positions else []
        if len(so_far) == 1:
            guesses += so_far
        next_arrival = next((members for turn, members in self._by_turn.items() if turn > given.turn), [])
        if len(next_arrival) == 1:
            guesses += next_arrival
        return guesses
