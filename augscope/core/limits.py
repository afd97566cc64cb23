"""Every size limit, in one place. Each is checked before the memory is taken; docs/hosting.md lists them."""

MAX_PIXELS = 300_000_000
"""Pixels of one image or canvas, all frames or slices together."""

MAX_STEPS = 64
"""Steps of one recipe."""

MAX_SOURCES = 256
"""Images that one draw of a recipe may read. Mixing steps multiply, since partners pass through earlier steps."""

MAX_REGIONS = 256
"""Regions of one paste step."""

MAX_PLAN_PIXELS = 1_000_000_000
"""Pixels that one draw may read and make, beyond each step making one image of the sample's own size."""

MAX_PARTS = 20_000
"""Rectangles and polygons that the steps of one draw may cut their sources into."""

MAX_DRAWS = 1_000_000
"""Draws per sample."""

MAX_OUTPUTS = 100_000_000
"""Draws that one augmented dataset may have, of all samples together."""

MAX_SWEEP_POINTS = 2500
"""Settings of one sweep."""

MAX_MASK_CANDIDATES = 10_000
"""Candidates of one image that are suppressed by their masks, each of which is compared with every other."""

MAX_RECIPE_BYTES = 1_000_000
"""Bytes of a recipe's file."""

MAX_CLIP_PIXELS = 100_000_000
"""Pixels kept of a video, all frames together. A longer one is cut short, with a notice."""

MAX_ARRAY_BYTES = 2 * 2**30
"""Bytes of one decoded image or array, and of one file that is read whole."""

MAX_FILES = 5_000_000
"""Files of one dataset."""

MAX_CACHE_BYTES = 4 * 2**30
"""Bytes of all the indexes that are cached on disk. Those used longest ago make room."""

MAX_ZIP_RATIO = 200
"""How many times its packed size a large zip or .npz file, or the text in a zip, may expand to."""

MAX_XML_DEPTH = 64
"""Nesting of an XML label file. JSON and YAML stop at Python's recursion limit."""

MAX_NAMES_BYTES = 2**20
"""Bytes of a file of class names."""

MAX_BOXES = 20_000_000
"""Boxes of one .npz file, and lines of one table or YOLO file."""

MAX_OUTLINE_LENGTH = 5_000_000
"""Pixels along the polygons of one object that is drawn."""

MAX_KEYPOINTS = 2048
"""Keypoints of one object or class."""

MAX_CHANNELS = 512
"""Channels of one image. Of a longer NIfTI series only the first volume is read, with a notice."""

MAX_UPLOAD_BYTES = 2 << 30
"""Bytes that one visitor may have uploaded at a time."""

MAX_ZIP_DRAWS = 500
"""Draws in a zip that the app makes."""

MAX_ZIP_BYTES = 500 << 20
"""Bytes of such a zip."""

AUDIT_RUNS, LEAST_AUDIT_RUNS = 500, 100
"""The calls of a pipeline that an audit may make unless told, and the fewest that it can do with."""
