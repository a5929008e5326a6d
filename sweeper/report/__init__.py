"""This package makes one HTML page that shows what a sweep found.

`page` fills the template with words, and embeds the numbers from `data`. The files in scripts/ draw those numbers.
"""
