"""Judging a returned mask."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit.complaints import OFTEN, Complaint, Verdict
from augscope.audit.probes import Probe
from augscope.audit.reading import Reading, grown, rim, thinned
from augscope.audit.survey import values_in
from augscope.core.findings import some
from augscope.core.sample import Sample
from augscope.interop.pipelines import Returned

_NOT_MOVED = (
    "The mask comes back as it went in. It is not passed on, or is passed under a name that the library does not "
    "know, as in t(image=i, label=m) for mask=m, or is missing from a transform's keys."
)
_MOVED_APART = (
    "The mask is moved, but not as the image is. The two may be transformed in separate calls, each with its own "
    "random draw, as in t(img); t(mask), or one transform is given only the image, or another axis."
)
_INTERPOLATED = "The mask is interpolated as an image is. Resize and warp it with nearest-neighbour interpolation."
_FILLED = "The image's fill value is used for the mask too. Pad the mask with 0 or with the ignore label."
_BORDERS = "The mask's border is reflected or wrapped, and the image's is filled. Give both the same border mode."
_EMPTIED = "The mask comes back empty, as when ToTensor divides it by 255 and it is then cast to whole numbers."
_RECOLOURED = "The mask goes through a change of values that is meant for the image, such as scaling or normalising."


def wrong_size(given: Sample, returned: Returned) -> Complaint | None:
    """Complain of a mask that has another size than its image."""
    if returned.mask is None or returned.mask.shape == returned.image.shape[:-1]:
        return None
    sizes = (" × ".join(map(str, shape[::-1])) for shape in (returned.mask.shape, returned.image.shape[:-1]))
    cause = _NOT_MOVED if np.array_equal(returned.mask, given.mask) else _MOVED_APART  # type: ignore[arg-type]
    if returned.mask.shape[::-1] == returned.image.shape[:-1]:
        cause += " Width and height may be exchanged."
    return Complaint("mask_misplaced", "The mask is {}, and the image {}.".format(*sizes), cause, 1, exact=True)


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
    cause = _FILLED if is_fill else _INTERPOLATED if is_seam and strange.mean() < 0.5 else _RECOLOURED
    detail = f"New values: {some([f'{value:g}' for value in unknown or sorted(new)], 5)}."
    return Complaint("mask_new_labels", detail, cause, float(strange.mean()), exact=bool(unknown))


def _is_flat(pixels: NDArray[Any]) -> bool:
    return bool(np.mean(pixels[:, 0] == np.median(pixels[:, 0])) > 0.5)


def _renumbered(probe: Probe, mask: NDArray[Any], reading: Reading) -> Complaint | None:
    assert probe.sample.mask is not None
    for block, region in zip(probe.blocks, reading.objects, strict=True):
        own, found = probe.sample.mask[block].flat[0], mask[region.sure]
        if len(found) > 25 and found.min() == found.max() and found[0] not in (own, probe.ground_value, 255):
            cause = "The labels are mapped to others, or merged. That is no fault if it is meant."
            return Complaint("mask_renumbered", f"Label {own:g} became {found[0]:g}.", cause, least=OFTEN / 2)
    return None


def judge_mask(probe: Probe, returned: Returned, reading: Reading, verdict: Verdict) -> None:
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
        cause = _NOT_MOVED if np.array_equal(returned.mask, given) else _MOVED_APART if mask.any() else _EMPTIED
        detail = f"In the worst draw, {share:.0%} of the objects' pixels and the mask's disagree."
        verdict.add(Complaint("mask_misplaced", detail, cause, share, least=0 if reading.named else OFTEN))
    elif reading.named:
        verdict.add(_renumbered(probe, mask, reading))
    if not reading.ground_is_known:
        return
    padding = rim(reading.void)
    if np.mean(padding & rim(says_object & (mask != 255))) > 0.25:
        verdict.add(Complaint("mask_misplaced", "Padding is labelled as an object.", _FILLED, least=0.15))
    stray = says_object & reading.void & (mask != 255)
    # Erasing leaves a label on nothing too, but then its object is gone, or lies right beside it.
    all_seen = all(region.sure.any() for region in reading.objects) and not (grown(objects.trace, 2) & stray).any()
    if all_seen and stray.mean() > 0.002 and _is_flat(thinned(returned.image, reading.stride, mask.ndim)[stray]):
        verdict.add(Complaint("mask_misplaced", "Objects are labelled on padding.", _BORDERS, least=0.15))
    corners = reading.void[..., [0, 0, -1, -1], [0, -1, 0, -1]]
    if corners.mean() >= 0.5 and np.mean(padding & rim(mask == 0)) > 0.3:
        cause = (
            "A model learns that black borders are class 0. If that class means something, pad with the ignore label."
        )
        verdict.add(Complaint("padding_labelled", "", cause, float(reading.void.mean()), least=0.04))
