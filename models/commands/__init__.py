"""What each `models` command does."""
