"""What each command and page puts in its report."""
