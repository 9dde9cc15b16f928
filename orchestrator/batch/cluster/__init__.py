"""Batches across machines. DBOS dispatches, PostgreSQL holds the journal, and the flows do not change."""
