"""The kinds of finding that reading label files gives."""

from augscope.core.findings import FindingKind

_EDITED = "The file was edited by hand, or written by a script that met a missing value."

BAD_ROW = FindingKind("bad_row", "a row or a shape cannot be read, and is left out", cause=_EDITED)
BAD_ENTRY = FindingKind("bad_entry", "the record of an image or a category cannot be read", cause=_EDITED)
BAD_OUTLINE = FindingKind(
    "bad_outline", "a polygon cannot be read", cause="A polygon needs three points or more, of two numbers each."
)
KEYPOINT_COUNT = FindingKind(
    "keypoint_count",
    "a list of keypoints has the wrong length",
    cause="The list was cut short, lacks its visibilities, or is for another skeleton. The box is still read.",
)
FLIP_IDX = FindingKind(
    "flip_idx",
    "flip_idx does not pair the keypoints",
    cause="A mirrored image would get the wrong keypoints. This flip_idx is not used.",
)
CLASS_CONFLICT = FindingKind(
    "class_conflict",
    "one picture is in two classes",
    cause="It was added to its right class, and not removed from the other. A model cannot learn both.",
)
CLASS_COUNT = FindingKind(
    "class_count", "nc is not the number of names", cause="A class was added or removed in one place and not the other."
)

GUESS = FindingKind("guess", "a file can be read in several ways, and one was chosen", fault=False)
TABLE_READING = FindingKind(
    "table_reading",
    "a table does not say what a box's four numbers mean",
    fault=False,
    cause="The table does not say. If that is wrong, give --box-format, and --normalized or --no-normalized.",
)
NOT_READ = FindingKind("not_read", "some shapes are left out", fault=False)
NOT_KEPT = FindingKind("not_kept", "some attributes of objects are left out", fault=False)
NO_OBJECT = FindingKind("no_object", "some shapes are painted as background or to be ignored", fault=False)
NO_CLASS = FindingKind("no_class", "some shapes have no class", fault=False)
CROWD_REGION = FindingKind("crowd_region", "some rows are marked as not to be trained on", fault=False)
PREDICTIONS = FindingKind("predictions", "some regions are a model's, and are read as detections", fault=False)
DUPLICATE_ID = FindingKind("duplicate_id", "two annotations share an id", fault=False)
