"""The Mask pixel page and its lesson."""
