"""The tabs under a picture. Each is a function of the draw in view."""
