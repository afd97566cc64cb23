"""The page of the steps that change pixel values."""
