"""The user's own Dataset or DataLoader, run as it is. PyTorch is never imported: both are known by their members."""

from augscope.interop.loaders.items import BOX_LAYOUTS
from augscope.interop.loaders.results import is_loader, loader_samples

__all__ = ["BOX_LAYOUTS", "is_loader", "loader_samples"]
