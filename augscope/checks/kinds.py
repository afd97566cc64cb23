"""The kinds of finding that the checks make. Those met while files are read are declared in `augscope.formats`."""

from augscope.core.findings import FindingKind

BOX_FLIPPED = FindingKind(
    "box_flipped",
    "a box has swapped corners",
    cause="It was dragged from right to left or upwards, or a size was taken for a corner.",
)
BOX_EMPTY = FindingKind(
    "box_empty", "a box has no area", cause="A click without a drag, or a box that was clipped or rounded to nothing."
)
BOX_OUTSIDE = FindingKind(
    "box_outside",
    "a box reaches past its image's edge",
    cause="The image was cropped or resized without its boxes, or they were never clipped.",
)
BOX_DUPLICATE = FindingKind(
    "box_duplicate", "a box is there twice", cause="The object was labelled twice, or two exports were joined."
)
BOX_CONVENTION = FindingKind(
    "box_convention",
    "a file's boxes follow another convention than its format's",
    cause="For a table, give --box-format or --normalized.",
)
CORNER_OUTSIDE = FindingKind(
    "corner_outside",
    "a corner of a rotated box is outside the image",
    fault=False,
    cause="A rotated box around an object at the edge sticks out. Some training tools refuse that.",
)
CORNERS_ORDER = FindingKind(
    "corners_order",
    "the sides of a rotated box cross",
    cause="The corners were listed row by row, and not in order around the box.",
)
KEYPOINT_OUTSIDE = FindingKind(
    "keypoint_outside",
    "a keypoint is outside its image",
    cause="The image was cropped or resized without its keypoints. One that has left needs visibility 0.",
)
KEYPOINT_VISIBILITY = FindingKind(
    "keypoint_visibility",
    "a keypoint has an unknown visibility",
    cause="Each keypoint needs three numbers: x, y, and 0 (not labelled), 1 (hidden) or 2 (visible).",
)
OUTLINE_MISSING = FindingKind(
    "outline_missing",
    "an object lacks the outline that others have",
    fault=False,
    cause="Boxes and polygons were mixed. Training for segmentation needs an outline for each object.",
)

EXIF_ROTATION = FindingKind(
    "exif_rotation",
    "labels were made before their image's EXIF rotation",
    cause="The labelling tool ignored the image's EXIF orientation, and showed it as it is stored.",
)
IMAGE_SIZE = FindingKind(
    "image_size",
    "labels are for an image of another size",
    cause="The image was resized or replaced after it was labelled.",
)
PARTLY_READ = FindingKind("partly_read", "a part of a file is left out", fault=False)
PIXELS_NOT_FINITE = FindingKind(
    "pixels_not_finite",
    "an image holds values that are not finite",
    fault=False,
    cause="NaN often marks missing data, and spreads through any blend.",
)
IMAGE_WITHOUT_LABELS = FindingKind(
    "image_without_labels",
    "an image has no labels",
    cause="Its label file is missing or named differently. If it shows no object, give it an empty one.",
)
IMAGE_LIKE_MASK = FindingKind(
    "image_like_mask",
    "an image looks like a mask",
    fault=False,
    cause="If it is a mask, its name leads to no image, or to several. Name the masks with --masks, or rename them.",
)

MASK_SIZE = FindingKind(
    "mask_size",
    "a mask has another size than its image",
    cause="One of the two was resized or cropped without the other.",
)
MASK_LOSSY = FindingKind(
    "mask_lossy",
    "a mask has in-between values",
    cause="It was once a JPEG, or was resized or drawn with smoothing.",
)
MASK_EMPTY = FindingKind(
    "mask_empty", "a mask is empty", cause="Its export failed, or its labels were scaled down to 0."
)
MASK_GEOMETRY = FindingKind(
    "mask_geometry",
    "a mask's header has another geometry than its image's",
    cause="One of them was reoriented or resampled, or saved with another header. Voxels are paired here by their "
    "indices, and a tool that goes by the headers would pair them otherwise.",
)
MASK_VALUES = FindingKind(
    "mask_values",
    "some binary masks use 1, and others 255",
    fault=False,
    cause="Binary masks were saved by two tools. Another loader would take the values for two classes.",
)
IGNORE_LABEL = FindingKind(
    "ignore_label",
    "a mask label is treated as ignore",
    fault=False,
    cause="By custom 255 among small labels marks outlines or crowds. To make it a class, give --ignore-label none.",
)
BOX_MASK_MISMATCH = FindingKind(
    "box_mask_mismatch",
    "a box disagrees with its mask",
    cause="The box or the mask was edited, resized or flipped without the other.",
)

UNKNOWN_CLASS = FindingKind(
    "unknown_class",
    "a class is in use but has no name",
    cause="The list of names is out of date, or numbered from 1 and not 0.",
)
SIMILAR_CLASSES = FindingKind(
    "similar_classes", "a class has two spellings", fault=False, cause="The name was typed in several ways."
)
SPLIT_LEAK = FindingKind(
    "split_leak",
    "an image has a copy in another split",
    cause="The dataset was split after copies or neighbouring frames were added. "
    "Scores will look better than they are.",
)
SPLIT_CLASS_MISSING = FindingKind("split_class_missing", "a split lacks a class", fault=False)

SCORE_NOT_FINITE = FindingKind(
    "score_not_finite",
    "a score is not a finite number",
    cause="The detector overflowed or divided by zero, as happens in float16, or a cell was left empty.",
)
SCORE_RANGE = FindingKind(
    "score_range", "scores lie outside 0 to 1", fault=False, cause="The scores are percentages or logits."
)
DETECTION_FLIPPED = FindingKind(
    "detection_flipped", "a detection has swapped corners", cause="A size was taken for a corner."
)
DETECTION_OUTSIDE = FindingKind(
    "detection_outside",
    "detections lie outside their images",
    cause="They are for other images, or for another size.",
)
DETECTION_COORDINATES = FindingKind(
    "detection_coordinates",
    "detections are in the coordinates of the model's input",
    cause="They are still in the coordinates of the model's input. Take off its padding, and divide by its scale.",
)
DETECTION_CLASSES = FindingKind(
    "detection_classes",
    "detections number their classes otherwise than the labels",
    cause="The model's class numbers were written as they came. Map them to the labels' ids.",
)
DOUBT_MISSING = FindingKind(
    "doubt_missing",
    "the model sees an unlabelled object",
    fault=False,
    cause="The object was overlooked in labelling, or the model is wrong.",
)
DOUBT_CLASS = FindingKind(
    "doubt_class",
    "the model sees another class",
    fault=False,
    cause="The wrong class was picked in labelling, or the model confuses the two.",
)
DOUBT_PLACE = FindingKind(
    "doubt_place",
    "the model places a box differently",
    fault=False,
    cause="The box was drawn loosely or moved, or the model sees the object's extent differently.",
)
