"""This package sends a build's compilers through ccache, so that a source is compiled only when its code differs."""
