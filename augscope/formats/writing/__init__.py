"""Samples as the bytes and entries of files. Nothing here touches the disk."""
