"""This package prints the answers of the commands, for people and for programs. Most of it needs pandas."""
