"""Images with their overlays: describing them, and drawing them in the browser or into a file."""
