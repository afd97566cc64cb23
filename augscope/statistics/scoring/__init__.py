"""Matching a model's answers with the labels, and the scores, curves and mix-ups that follow."""
