"""A spec is the frozen value that a launch, a build, a reading or the static pass is given.

Each of them gets its spec and nothing else, so it cannot depend on anything that is missing from its key.
"""
