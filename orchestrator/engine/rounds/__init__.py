"""Rounds of isolated seats: who sits where, and how each seat gets to an answer."""
