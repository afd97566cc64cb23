"""What belongs together: images with their masks, their labels and their splits."""
