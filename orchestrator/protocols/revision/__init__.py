"""Revision: a writer and critics take turns, and a ledger records the objections between turns."""
