"""Judging a returned mask."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit import causes
from augscope.audit.complaints import OFTEN, Complaint, DrawObservation
from augscope.audit.kinds import MASK_MISPLACED, MASK_NEW_LABELS, MASK_RENUMBERED, PADDING_LABELLED
from augscope.audit.probes import Probe
from augscope.audit.reading import ProbeReading, grown, rim, thinned
from augscope.audit.survey import values_in
from augscope.core.findings import some
from augscope.core.sample import Sample
from augscope.core.sides import class_swaps
from augscope.interop.pipelines import Returned

_NOT_MOVED = (
    "The mask comes back as it went in. It is not passed on, or is passed under a name that the library does not "
    "know, as in t(image=i, label=m) for mask=m, or is missing from a transform's keys."
)
_MOVED_APART = (
    "The mask is moved, but not as the image is. The two may be transformed in separate calls, each with its own "
    "random draw, as in t(img); t(mask), or one transform is given only the image, or another axis."
)
_FILLED = "The image's fill value is used for the mask too. Pad the mask with 0 or with the ignore label."
_BORDERS = "The mask's border is reflected or wrapped, and the image's is filled. Give both the same border mode."


def wrong_size(given: Sample | None, returned: Returned) -> Complaint | None:
    """Complain of a mask that has another size than its image."""
    if returned.masks is not None and returned.masks.shape[1:] != returned.image.shape[-3:-1]:
        detail = f"The objects' masks have the shape {returned.masks.shape}, and the image {returned.image.shape}."
        return Complaint(MASK_MISPLACED, detail, "", 1, exact=True)
    if returned.mask is None or returned.mask.shape == returned.image.shape[:-1]:
        return None
    sizes = (" × ".join(map(str, shape[::-1])) for shape in (returned.mask.shape, returned.image.shape[:-1]))
    cause = ""
    if given is not None and given.mask is not None and np.array_equal(returned.mask, given.mask):
        cause = _NOT_MOVED
    elif returned.mask.shape[::-1] == returned.image.shape[:-1]:
        cause = "Width and height are exchanged for one of the two, or only one of them is turned."
    return Complaint(MASK_MISPLACED, "The mask is {}, and the image {}.".format(*sizes), cause, 1, exact=True)


def new_labels(given: Sample, returned: Returned, known: Collection[float]) -> Complaint | None:
    """Complain of values that the dataset never has, and of seams of a value that this mask did not have."""
    mask = returned.mask
    if mask is None or given.mask is None:
        return None
    values = values_in(mask)
    new = set(values) - {0, 255, given.ignore_label, *values_in(given.mask)}
    if not new or set(values) - {given.ignore_label, 255} <= {0, 1}:  # A mask of foreground only is made on purpose.
        return None
    unknown = sorted(new - set(known))
    strange = np.isin(mask, unknown or list(new)) | (mask != mask)
    is_seam = len(new) > 24 or np.count_nonzero(~grown(~strange, 2)) < 0.1 * np.count_nonzero(strange)
    if not unknown and not is_seam:
        return None
    is_fill = len(unknown) == 1 and rim(strange).any() and _is_flat(returned.image[strange])
    cause = (
        _FILLED if is_fill else causes.MASK_INTERPOLATED if is_seam and strange.mean() < 0.5 else causes.MASK_RECOLOURED
    )
    detail = f"New values: {some([f'{value:g}' for value in unknown or sorted(new)], 5)}."
    return Complaint(MASK_NEW_LABELS, detail, cause, float(strange.mean()), exact=bool(unknown))


def _is_flat(pixels: NDArray[Any]) -> bool:
    return bool(np.mean(pixels[:, 0] == np.median(pixels[:, 0])) > 0.5)


def _renumbered(probe: Probe, mask: NDArray[Any], reading: ProbeReading) -> Complaint | None:
    assert probe.sample.mask is not None
    for block, region in zip(probe.blocks, reading.objects, strict=True):
        own, found = probe.sample.mask[block].flat[0], mask[region.sure]
        usual = own, class_swaps(probe.sample.mask_classes).get(own), probe.ground_value, 255
        if len(found) > 25 and found.min() == found.max() and found[0] not in usual:
            cause = "The labels are mapped to others, or merged. That is no fault if it is meant."
            return Complaint(MASK_RENUMBERED, f"Label {own:g} became {found[0]:g}.", cause, least=OFTEN / 2)
    return None


def judge_mask(probe: Probe, returned: Returned, reading: ProbeReading, observation: DrawObservation) -> None:
    """Compare the mask's foreground with where the objects went."""
    given = probe.sample.mask
    if returned.mask is None or given is None or returned.mask.shape != returned.image.shape[:-1]:
        return
    mask = np.ascontiguousarray(thinned(returned.mask, reading.stride, returned.mask.ndim))
    says_ground, says_object = mask == probe.ground_value, np.zeros(mask.shape, np.bool_)
    for value in {1, *(given[block].flat[0] for block in probe.blocks)} - {probe.ground_value}:
        says_object |= mask == value
    objects, reach = reading.anything, math.ceil(reading.slack - 0.5)
    wrong = says_object & reading.ground.sure & ~grown(objects.trace, reach)
    if reading.named:
        wrong |= says_ground & objects.sure & ~grown(reading.ground.trace | reading.void | says_object, reach)
    count = np.count_nonzero(wrong)
    share = count / max(int(np.count_nonzero(objects.sure | says_object)), 1)
    if count >= 10 and share > 0.015:
        cause = (
            _NOT_MOVED if np.array_equal(returned.mask, given) else _MOVED_APART if mask.any() else causes.MASK_EMPTIED
        )
        detail = f"In the worst draw, {share:.0%} of the objects' pixels and the mask's disagree."
        observation.add(Complaint(MASK_MISPLACED, detail, cause, share, least=0 if reading.named else OFTEN))
    elif reading.named:
        observation.add(_renumbered(probe, mask, reading))
    if not reading.ground_is_known:
        return
    padding = rim(reading.void)
    if np.mean(padding & rim(says_object & (mask != 255))) > 0.25:
        observation.add(Complaint(MASK_MISPLACED, "Padding is labelled as an object.", _FILLED, least=0.15))
    stray = says_object & reading.void & (mask != 255)
    # Erasing leaves a label on nothing too, but then its object is gone, or lies right beside it.
    all_seen = all(region.sure.any() for region in reading.objects) and not (grown(objects.trace, 2) & stray).any()
    if all_seen and stray.mean() > 0.002 and _is_flat(thinned(returned.image, reading.stride, mask.ndim)[stray]):
        observation.add(Complaint(MASK_MISPLACED, "Objects are labelled on padding.", _BORDERS, least=0.15))
    corners = reading.void[..., [0, 0, -1, -1], [0, -1, 0, -1]]
    if corners.mean() >= 0.5 and np.mean(padding & rim(mask == 0)) > 0.3:
        cause = (
            "A model learns that black borders are class 0. If that class means something, pad with the ignore label."
        )
        observation.add(Complaint(PADDING_LABELLED, "", cause, float(reading.void.mean()), least=0.04))
