"""The Data page: the mask and box debugger."""
