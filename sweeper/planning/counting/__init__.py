"""This package decides which stored launches a run counts, and records that decision.

It works on the frame of `Stored.entries`, which has a row for each launch and one for each later reading of a launch.
An objection is a phrase for the user that says why a stored launch does not count, such as "app has changed".
"""
