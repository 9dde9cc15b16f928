"""Prompt templates, one Jinja file for each role."""
