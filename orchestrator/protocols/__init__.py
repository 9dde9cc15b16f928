"""The protocols. Each has its replies, its pure rules and its async flow."""
