"""What to launch next."""
