"""Label files, one module a format. Each parses text or bytes into a `LabelSheet`; `reader` hands them the files."""
