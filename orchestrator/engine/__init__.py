"""What every protocol runs on: rounds of seats, over a journal."""
