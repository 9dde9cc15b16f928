"""What a seat reads: templates, quoting and blinding."""
