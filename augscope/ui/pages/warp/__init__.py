"""The Warp page and its lesson."""
