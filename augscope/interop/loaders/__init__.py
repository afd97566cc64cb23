"""The user's own Dataset or DataLoader, run as it is. PyTorch is never imported: both are known by their members."""

from augscope.interop.loaders.code import is_loader
from augscope.interop.loaders.results import loader_samples
from augscope.interop.loaders.targets import BOX_LAYOUTS

__all__ = ["BOX_LAYOUTS", "is_loader", "loader_samples"]
