"""The kinds of finding that listing and pairing files can give. Those about a file's content are in `labels`."""

from augscope.core.findings import FindingKind

_MOVED = "The image was moved, renamed or left out of this copy."

UNUSED_FILE = FindingKind(
    "unused_file", "a file was not used", False, "It is about something else, or in a format that is not read."
)
OUTSIDE_SET = FindingKind("outside_set", "a path leads outside the dataset", False)
LABELS_WITHOUT_IMAGE = FindingKind("labels_without_image", "no image matches some labels", cause=_MOVED)
MASK_WITHOUT_IMAGE = FindingKind("mask_without_image", "no image matches a mask", cause=_MOVED)
IMAGE_WITHOUT_MASK = FindingKind(
    "image_without_mask", "an image lacks its mask", cause="Its mask is missing or named differently."
)
AMBIGUOUS_IMAGE = FindingKind(
    "ambiguous_image", "several images match some labels", cause="Open one of their folders alone."
)
ONLY_IMAGE = FindingKind("only_image", "a label file is taken to be about an image that it does not name", False)
BLANK_CANVAS = FindingKind(
    "blank_canvas",
    "labels are shown without their image",
    False,
    "The labels were opened without their images. Open a folder that holds both.",
)
CHANNEL_MISSING = FindingKind(
    "channel_missing", "a case lacks the file of a channel", cause="One of the case's files was not copied."
)
OPEN_TABLE = FindingKind(
    "open_table", "a table is left out until its numbers are explained", cause="Several readings fit, or none does."
)
SPLIT_OVERLAP = FindingKind("split_overlap", "an image is listed for two splits")
SPLIT_MISSING = FindingKind("split_missing", "the images of a split are not there", False)
NO_SPLIT = FindingKind("no_split", "some images are in no split", False, "No list, label file or folder names one.")
