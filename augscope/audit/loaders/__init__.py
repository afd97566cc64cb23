"""The audit of a Dataset or a DataLoader: on the real images as it is, and then on a copy whose images are probes."""

from augscope.audit.loaders.auditing import audit_loader

__all__ = ["audit_loader"]
