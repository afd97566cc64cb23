"""Samples as the bytes and entries of files. Nothing here touches the disk."""

from augscope.formats.writing.objects import writable

__all__ = ["writable"]
