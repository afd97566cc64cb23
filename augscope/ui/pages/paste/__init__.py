"""The Paste page and its lesson."""
