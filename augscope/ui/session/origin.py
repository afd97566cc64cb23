"""How to open the dataset in view outside the app, so that code and commands make the draws that the page shows."""

from __future__ import annotations

import shlex
from typing import Any, NamedTuple

from augscope.launch.served import APP_FOLDER, BUNDLED, SERVED_ARGUMENTS
from augscope.ui.session.library import Selection
from augscope.ui.session.visit import visit


class LoadingCall(NamedTuple):
    """The arguments of `load_dataset`, and in what the dataset that they open differs from the one in view."""

    arguments: dict[str, Any]
    notes: list[str]

    @property
    def flags(self) -> list[str]:
        """The keywords as a command line has them, quoted for a shell."""
        words = []
        for name, value in self.arguments.items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif name != "path":
                each = value if isinstance(value, list) else ["none" if value is None else value]
                words += [f"--{flag} {shlex.quote(str(one))}" for one in each]
        return words


def origin_of(chosen: Selection) -> LoadingCall:
    """Say how the chosen sample's dataset is opened. An uploaded file goes by the visitor's name for it."""
    visitor_dataset = chosen.visitor_dataset
    if visitor_dataset.name in BUNDLED:
        origin = LoadingCall({"path": str(APP_FOLDER / "sample_data" / visitor_dataset.name)}, [])
    elif visitor_dataset.name in SERVED_ARGUMENTS:
        origin = LoadingCall(dict(SERVED_ARGUMENTS[visitor_dataset.name]), [])
    else:
        origin = _of_uploads(chosen)
    if visitor_dataset.name in visitor_dataset.edits.ignore_255:
        origin.arguments["ignore_label"] = 255 if visitor_dataset.edits.ignore_255[visitor_dataset.name] else None
    if visitor_dataset.edits.samples_of(visitor_dataset.name):
        origin.notes.append("Boxes are as the files have them, without your edits.")
    return origin


def _of_uploads(chosen: Selection) -> LoadingCall:
    in_use = [upload for upload, account in visit().uploads.accounts if upload.is_data and account.uses]
    file = chosen.visitor_dataset.files.image_file(chosen.index)
    bundles = [upload for upload in in_use if upload.is_bundle]
    own = next((upload for upload in bundles if file and file.source.path == upload.path.resolve()), None)
    origin = LoadingCall({"path": own.name if own else "my_files"}, [])
    if not bundles:
        origin.notes.append("my_files stands for a folder that holds the files that you uploaded, and no others.")
    elif len(in_use) > 1:
        where = own.name if own else "my_files, a folder with your single files,"
        origin.notes.append(f"{where} is only part of what you uploaded, so labels and partners may differ from here.")
    if own and file and not file.inner_name.startswith(chosen.name):
        origin.notes.append(f"An earlier upload has this sample's name in {own.name}. Remove that to get its draws.")
    readings = {reading for upload in in_use for reading in upload.readings.values() if reading}
    if len(readings) == 1:
        origin.arguments.update(readings.pop()._asdict())
    return origin
