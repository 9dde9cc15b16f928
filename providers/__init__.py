"""Adapters, one for each wire format. They translate requests and classify errors. Only the engine retries."""
