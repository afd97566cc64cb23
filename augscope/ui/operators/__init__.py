"""One module for each operator's page: its settings, its picture, and what a click or a drag does."""
