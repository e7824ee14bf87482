"""What every part shares: names, limits, checks of arguments, and messages."""
