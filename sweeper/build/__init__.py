"""What a program is made from: its sources, its builds and their cache, and functions that stand in for one."""
