"""Adding draws up into a `tally`. `running` spreads a job over a dataset, and each job counts one kind of thing.

`labels` counts from plans alone, `rendered` from pixels, `modelled` from a model's answers, and `loaded` from what a
user's loader gives.
"""
