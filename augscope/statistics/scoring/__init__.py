"""The parts of scoring a model against the labels: curves, confusion, and mix-ups of numbers."""
