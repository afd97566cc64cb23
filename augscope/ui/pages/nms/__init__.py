"""The NMS page and its lesson."""
