"""A wrapper is a program in a command or a prefix that starts the user's own, as env, mpirun and ssh do.

Under some, sweeper would measure the wrong thing. This package finds those, and says what to type instead.
"""
