"""The kinds of finding that an audit reports, in the order in which it reports them."""

from augscope.checks import kinds as checks
from augscope.core.findings import FindingKind

PIPELINE_FAILS = FindingKind("pipeline_fails", "the code raised an error")
INPUT_CHANGED = FindingKind("input_changed", "stored labels or images are changed in place")
BOXES_MISPLACED = FindingKind("boxes_misplaced", "boxes do not lie where their objects went")
MASK_MISPLACED = FindingKind("mask_misplaced", "the mask does not lie where the pixels went")
KEYPOINTS_MISPLACED = FindingKind("keypoints_misplaced", "keypoints do not lie where their pixels went")
LABELS_MISALIGNED = FindingKind("labels_misaligned", "labels do not belong to what they are returned with")
BOXES_DROPPED = FindingKind("boxes_dropped", "an object in full view lost its box")
BOXES_EMPTY = FindingKind("boxes_empty", "a box stayed with nothing of its object in it")
MASK_NEW_LABELS = FindingKind("mask_new_labels", "the mask has values that it never had")
KEYPOINTS_NOT_SWAPPED = FindingKind("keypoints_not_swapped", "left and right keypoints are the wrong way round")
MASK_NOT_SWAPPED = FindingKind("mask_not_swapped", "left and right classes of the mask are the wrong way round")
PIXELS_DAMAGED = FindingKind("pixels_damaged", "the image is damaged")
CHANNELS_SWAPPED = FindingKind("channels_swapped", "the image comes back as BGR")
SAME_DRAWS = FindingKind("same_draws", "random numbers are repeated")
VAL_AUGMENTED = FindingKind("val_augmented", "validation is random")
SPLITS_DIFFER = FindingKind("splits_differ", "the splits are normalised differently")
SPLIT_LEAK = checks.SPLIT_LEAK

SLIVERS = FindingKind("slivers", "a sliver of an object kept its box and label", fault=False)
BOXES_ERASED = FindingKind("boxes_erased", "an object was wholly erased and kept its box", fault=False)
BOXES_LOOSENED = FindingKind("boxes_loosened", "a box is looser than its object", fault=False)
BOXES_UNCLIPPED = FindingKind("boxes_unclipped", "a box reaches past the image's edge", fault=False)
CLASSES_DROPPED = FindingKind("classes_dropped", "the objects of some classes never come back", fault=False)
PADDING_LABELLED = FindingKind("padding_labelled", "padding is labelled as class 0", fault=False)
MASK_RENUMBERED = FindingKind("mask_renumbered", "an object came back with another mask label", fault=False)
KEYPOINTS_OUTSIDE = FindingKind("keypoints_outside", "a keypoint outside the image is marked as labelled", fault=False)
DRAWS_IDENTICAL = FindingKind("draws_identical", "every draw gives the same result", fault=False)
NOT_AUDITED = FindingKind("not_audited", "something could not be examined", fault=False)

KINDS = {each.key: each for each in list(vars().values()) if isinstance(each, FindingKind)}
