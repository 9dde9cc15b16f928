"""Defaults and presets, as TOML."""
