"""What a visitor has chosen, uploaded and started."""
