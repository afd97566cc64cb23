"""Other people's code and settings: pipelines, detectors and Ultralytics files."""
