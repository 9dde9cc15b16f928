"""The blind-review council."""
