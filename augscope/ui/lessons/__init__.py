"""The How it works tabs. What they step through comes from the operators' own rules."""
