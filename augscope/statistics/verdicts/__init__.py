"""What measurements come to: the harm to each class, a remedy for it, and the choice among settings."""
