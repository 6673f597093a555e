"""Long vectors to short ones."""
