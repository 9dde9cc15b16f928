"""Decodes, parses and validates the files that users hand in, and writes output files."""
