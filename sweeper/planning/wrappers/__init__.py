"""The programs in a command or a prefix that start the user's own, and those of them that are mistakes."""
