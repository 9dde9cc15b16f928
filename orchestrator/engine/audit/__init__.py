"""The hash chain of a run, and checking a stored run against it."""
