"""Where a dataset is stored: folders and zips, and the files that they list."""
