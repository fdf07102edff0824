"""NUMA zones."""
