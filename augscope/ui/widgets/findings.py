"""Findings in the app's words. The checks speak of the command line's flags, where the app has controls."""

from __future__ import annotations

import re

_FOR_UPLOADS = {
    "--box-format": "To read a table another way, press Change beside it under Your files.",
    "--normalized": "To read a table another way, press Change beside it under Your files.",
    "": "To choose, say what a file is read as, or remove it, under Your files.",
}
_EVERYWHERE = {
    "--ignore-label": "To make it a class, switch off “Mask label 255 means ignore” on the Data page.",
    "`augscope fix`": "Those with one right answer have a repair below.",
    "--val-share": "Raise “Share held out as val”, or fill it in before you train.",
}
_TITLES = {
    "bad_entry": "Unreadable record",
    "bad_outline": "Unreadable polygon",
    "bad_row": "Unreadable row",
    "box_convention": "Wrong box convention",
    "box_duplicate": "Duplicate box",
    "box_empty": "Empty box",
    "box_flipped": "Swapped corners",
    "box_mask_mismatch": "Box and mask disagree",
    "box_outside": "Box past the edge",
    "class_conflict": "One picture in two classes",
    "corners_order": "Corners out of order",
    "guess": "Read by a guess",
    "image_like_mask": "Image that looks like a mask",
    "image_size": "Labels for another size",
    "mask_empty": "Empty mask",
    "mask_lossy": "Lossy mask",
    "mask_size": "Mask of another size",
    "not_kept": "Attributes left out",
    "not_read": "Shapes left out",
    "open_table": "Unexplained table",
    "only_image": "Labels paired by a guess",
    "outside_set": "Path outside the dataset",
    "split_class_missing": "Class missing from a split",
    "split_leak": "Copy in another split",
    "split_overlap": "Image in two splits",
    "unreadable": "Unreadable file",
    "doubt_missing": "The model sees an unlabelled object",
    "doubt_class": "The model sees another class",
    "doubt_place": "The model places a box differently",
}


def title_of(kind: str) -> str:
    """Return a kind of finding in words."""
    return _TITLES.get(kind) or kind.replace("_", " ").capitalize().replace("Exif", "EXIF")


def in_controls(text: str, *, uploaded: bool) -> str:
    """Replace each sentence that names a flag or a command by one that names the control.

    A dataset from the command line has no controls for how it is read, so there those flags are the way.
    """
    advice = _EVERYWHERE | (_FOR_UPLOADS if uploaded else {})
    sentences = [
        next((words for flag, words in advice.items() if flag in sentence), sentence)
        if re.search(r"(?<![\w-])--[a-z]|^`augscope fix`", sentence)
        else sentence
        for sentence in re.split(r"(?<=\.) (?=[A-Z`])", text)
    ]
    return " ".join(dict.fromkeys(sentences))
