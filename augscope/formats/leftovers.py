"""Names the files of a dataset that nothing was made of."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from augscope.core.findings import Finding, counted, some
from augscope.formats.storage.files import File

# Nobody takes these for labels.
_UNREMARKABLE = re.compile(
    r"(?:^|/)(?:(?:readme|licen[sc]e|credits|citation|copying)[^/]*|[^/]*\.(?:md|cache)|thumbs\.db|desktop\.ini|seqinfo\.ini|obj\.data)$",
    re.IGNORECASE,
)
_NAMED_EACH, _NAMED_OF_A_KIND = 3, 10
_CAUSE = "It is about something else, or in a format that is not read."


def report_unused(reasons: Mapping[File, str], cause: str = _CAUSE) -> Iterator[Finding]:
    """Yield a notice for each file with its reason, if it has one, or for all of a kind where there are many."""
    kinds = defaultdict(list)
    for file in reasons:
        if not _UNREMARKABLE.search(file.name):
            kinds[file.suffix].append(file)
    for suffix, files in kinds.items():
        if len(files) <= _NAMED_EACH and all(reasons[file] for file in files):
            yield from (Finding(None, "unused_file", reasons[file], cause, False, file=file.name) for file in files)
            continue
        names = some([file.name for file in files], _NAMED_OF_A_KIND)
        message = f"{counted(len(files), f'{suffix:.20} file'.strip())} went unused: {names}. {reasons[files[0]]}"
        yield Finding(None, "unused_file", message.strip(), cause, False, file=files[0].name)
