"""Adapters, one for each wire format. They translate and classify; the engine alone retries."""
