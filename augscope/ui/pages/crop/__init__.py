"""The Crop page and its lesson."""
