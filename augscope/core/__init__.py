"""What every layer shares: the sample and its labels, findings, errors, limits, parameters and random numbers."""
