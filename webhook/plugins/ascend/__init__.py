"""Ascend NPUs: device counts, virtual NPUs and switch affinity."""
