"""The Recipe page."""
