"""Placement by the devices that DRA drivers publish."""
