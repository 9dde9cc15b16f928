"""Panel statistics and learned weights. All but `result` needs the extra `research`."""
