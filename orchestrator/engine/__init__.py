"""The engine that every protocol runs on. It runs rounds of seats and records them in a journal."""
