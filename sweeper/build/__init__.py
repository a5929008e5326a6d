"""What a program is made from: its sources, its revision, and the cache of its builds."""
