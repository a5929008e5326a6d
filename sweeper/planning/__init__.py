"""This package turns a campaign into specs, decides which stored launches count, and chooses what to launch next."""
