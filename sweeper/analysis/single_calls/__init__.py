"""Reads the single calls of kernels and copies that a store keeps."""
