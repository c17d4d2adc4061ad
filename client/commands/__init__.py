"""What each `client` command does."""
