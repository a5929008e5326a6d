"""This package has what a program is made from: its sources, its builds, and functions that stand in for one."""
