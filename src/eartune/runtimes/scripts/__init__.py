"""Each is copied into an export as `run.py`, so none imports eartune."""
