"""The poll: each model answers alone, and code counts."""
