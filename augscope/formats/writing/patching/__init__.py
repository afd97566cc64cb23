"""Changes single objects in a label file's text, and leaves every other character as it is."""
