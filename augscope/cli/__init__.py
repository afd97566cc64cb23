"""The `augscope` command."""
