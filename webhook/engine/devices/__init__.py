"""Devices that are claimed through DRA."""
