"""Calls to providers: adapters, models, pacing and retries."""
