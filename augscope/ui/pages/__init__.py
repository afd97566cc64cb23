"""A folder for each page, and the shapes that pages share."""
