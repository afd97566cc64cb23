"""Pairs the predicted masks among a visitor's files with the samples of the datasets that they are for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from augscope.core.errors import DataError
from augscope.core.findings import counted, some, unreadable
from augscope.formats import FileDataset
from augscope.formats.images import JPEG_SUFFIXES, read_header
from augscope.formats.kinds import UNUSED_FILE
from augscope.formats.pairing.mask_roles import looks_like_mask
from augscope.formats.predictions import (
    PREDICTIONS_UNPAIRED,
    PredictionPairs,
    Predictions,
    names_no_image,
    pair_predictions,
    says_prediction,
)
from augscope.formats.storage.arrivals import list_arrival
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import Branch
from augscope.ui.session.accounts import Account
from augscope.ui.session.upload import Upload


def open_predictions(
    uploads: Sequence[Upload], own: FileDataset | None
) -> tuple[dict[FileDataset, Predictions], dict[Path, Account]]:
    """Return each dataset's predictions, and each upload's account. Of two for one sample, the later is used."""
    accounts = {upload.path: Account() for upload in uploads}
    chosen: dict[FileDataset, dict[int, tuple[Upload, File]]] = defaultdict(dict)
    for upload in reversed(uploads):
        account = accounts[upload.path]
        dataset = upload.target or own
        if upload.purpose == "undecided":
            account.uses.append("waiting for you to say what it is")
        elif dataset is None:
            account.findings.append(PREDICTIONS_UNPAIRED(f"{upload.name} has no images to be compared with."))
        else:
            _add(upload, dataset, chosen[dataset], account)
    predictions = {}
    for dataset, taken in chosen.items():
        if taken:
            predictions[dataset] = Predictions(dataset, PredictionPairs({at: taken[at][1] for at in sorted(taken)}))
    return predictions, accounts


def is_named_as_prediction(upload: Upload) -> bool:
    """Tell whether an upload's name, or those of all its pictures, say that a model made it."""
    pictures = _listed(upload).pictures
    return bool(pictures) and all(says_prediction(file.name) for file in pictures)


def would_replace_masks(upload: Upload, dataset: FileDataset) -> bool:
    """Tell whether an upload holds nothing but what could be masks, mostly of samples that have masks already."""
    branch = _listed(upload)
    if not branch.pictures or not _could_be_mask(branch.pictures[0]):
        return False
    pairs = _paired(upload, branch, dataset)
    has_mask = [dataset.has_mask(at) for at in pairs.files]
    return not pairs.spare and 2 * sum(has_mask) > len(branch.pictures)


def _listed(upload: Upload) -> Branch:
    return list_arrival(upload, f"{upload.name}/" if upload.is_bundle else "", decode=False)


def _could_be_mask(file: File) -> bool:
    try:
        is_plane = file.suffix == ".npy" or read_header(file).stored_channels in (1, None)
    except DataError:  # As data, it is reported as unreadable.
        return False
    return is_plane or (file.suffix not in JPEG_SUFFIXES and looks_like_mask(file))


def _paired(upload: Upload, branch: Branch, dataset: FileDataset) -> PredictionPairs:
    """A single file goes with the image that was chosen for it, or that its name leads to, or that was in view."""
    pairs = pair_predictions(dataset, branch.pictures, upload.turn)
    if upload.is_bundle or not branch.pictures:
        return pairs
    wanted = upload.image or (upload.beside if names_no_image(upload.name) else None)
    for at in range(len(dataset)) if wanted else ():
        if (file := dataset.image_file(at)) and file.location == wanted:
            return PredictionPairs({at: branch.pictures[0]})
    return pairs


def _add(upload: Upload, dataset: FileDataset, taken: dict[int, tuple[Upload, File]], account: Account) -> None:
    branch = _listed(upload)
    account.findings += branch.findings
    if not branch.pictures:
        if not branch.findings:
            message = f"{upload.name} holds no predicted masks. They may be PNG, TIFF, NIfTI or .npy files."
            account.findings.append(unreadable(DataError(message), file=upload.name))
        return
    pairs = _paired(upload, branch, dataset)
    account.findings += pairs.findings(fault=not pairs.files)
    later = {taken[at][0].name for at in pairs.files if at in taken}
    own = [at for at in pairs.files if at not in taken]
    taken.update({at: (upload, pairs.files[at]) for at in own})
    if later:
        samples = counted(len(pairs.files) - len(own), "image")
        message = f"For {samples}, the later {some(sorted(later))} is used instead of {upload.name}."
        account.findings.append(UNUSED_FILE(message))
    if len(own) == 1 and not upload.is_bundle:
        account.uses.append(f"prediction for {dataset.names[own[0]]}")
        image = dataset.image_file(own[0])
        account.partner = image.location if image else None
    elif own:
        account.uses.append(f"predictions for {counted(len(own), 'image')}")
