"""The deliberation panel: an advocate for each axis, blind cross-examination, and a count."""
