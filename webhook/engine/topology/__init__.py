"""Packing pods into the tree of blocks, racks and hosts."""
