"""The inquiry: investigators gather exhibits, before a council's or a panel's packet is frozen."""
