"""Label files, one module a format. Each parses text or bytes into a `Sheet`; `reader` hands them the files."""
