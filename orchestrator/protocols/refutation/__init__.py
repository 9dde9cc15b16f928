"""Refutation: skeptics test each serious finding against the code, and a majority decides."""
