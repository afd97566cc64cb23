"""The kinds of notice that `apply` gives before it writes."""

from augscope.core.findings import FindingKind

SPLITS_WRITTEN = FindingKind("splits_written", "what becomes of each split", fault=False)
UNLABELLED_IMAGES = FindingKind("unlabelled_images", "no label file mentions some images", fault=False)
NOT_WRITTEN = FindingKind("not_written", "the output's format cannot hold some labels as they are", fault=False)
FAULT_COPIED = FindingKind("fault_copied", "a split is copied with a fault that it has", fault=False)
EARLIER_OUTPUT = FindingKind("earlier_output", "a folder was begun by an earlier version", fault=False)
