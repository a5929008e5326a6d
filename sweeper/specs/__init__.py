"""What each step is given. A step gets a frozen spec alone, so it cannot depend on what is not in its key."""
