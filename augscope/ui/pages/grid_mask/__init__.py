"""The GridMask page and its lesson."""
