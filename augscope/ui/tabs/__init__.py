"""The tabs under an image. Each is a function of the draw in view."""
