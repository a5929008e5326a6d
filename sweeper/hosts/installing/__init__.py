"""This package installs home's very own sweeper on a host that has only Python.

Under the host's private folder, `installations/` has folders of three kinds. Each of the first two appears whole, by
one rename, and is never changed afterwards.

- `libraries-HASH` has the packages that sweeper needs, for one kind of Python.
- `release-HASH` is a virtual environment with sweeper's code. It sees those libraries and the host's own packages.
- `staging-*` is where one link puts the two together.
"""
