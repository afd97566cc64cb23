"""Exercises: goals on metrics, the controls that may move, and a check. A link holds all of one."""
