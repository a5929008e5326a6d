"""This package runs a campaign on other machines, through the user's ssh, and brings the results home.

"Home" is the machine where the user has typed the command. Each host makes an ordinary run in a store of its own,
since only the host knows its GPUs, its tools and the files that a launch reads there.
"""
