"""Files, zips and folders that arrive one after another, as one dataset with an account of how each was read.

Adding one never takes a sample away or renames it. Where two label the same image, the later is used.
"""

from augscope.formats.gathering.accounts import Account, Gathered, gather
from augscope.formats.gathering.given import Given, Role, placed
from augscope.formats.gathering.labels import Table

__all__ = ["Account", "Gathered", "Given", "Role", "Table", "gather", "placed"]
