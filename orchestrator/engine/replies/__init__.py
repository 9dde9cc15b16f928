"""What a seat writes: its schema, its parsing, and the check of its quotes."""
