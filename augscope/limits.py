"""Every size limit, in one place. Each is checked before the memory is taken; docs/hosting.md lists them."""

MAX_PIXELS = 300_000_000
"""Pixels of one picture or canvas, all frames or slices together."""

MAX_STEPS = 64
"""Steps of one recipe."""

MAX_SOURCES = 256
"""Pictures that one draw of a recipe may read. Mixing steps multiply, since partners pass through earlier steps."""

MAX_REGIONS = 256
"""Regions of one paste step."""

MAX_DRAWS = 1_000_000
"""Draws per sample."""

MAX_RECIPE_BYTES = 1_000_000
"""Bytes of a recipe's file."""
