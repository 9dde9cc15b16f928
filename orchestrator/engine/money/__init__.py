"""Prices, estimates, caps and what a run was charged."""
