"""Revision: a writer and critics take turns, with a ledger of objections as their memory."""
