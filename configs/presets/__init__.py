"""Named layers of config, chosen with --preset."""
