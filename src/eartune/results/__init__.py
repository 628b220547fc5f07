"""What the jobs return. `to_json` gives what `--json` prints."""
