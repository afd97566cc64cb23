"""Where a set is stored: folders and zips, and the files that they list."""
