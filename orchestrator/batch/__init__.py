"""Many decisions under one budget, on this machine or on a cluster."""
