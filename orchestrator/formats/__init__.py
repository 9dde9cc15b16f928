"""Bytes to text to checked values, for every file that users hand in."""
