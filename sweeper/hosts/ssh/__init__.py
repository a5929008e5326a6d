"""This package runs the user's own ssh, and gets from a host's login shell to its Python."""
