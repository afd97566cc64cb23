"""Label files, one module a format. Each parses text or bytes into a `Sheet`, and none touches the disk."""
