"""This package finds out what a launch or a build really depended on, and whether all of that is still as it was."""
