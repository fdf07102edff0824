"""A read-only page that shows a cluster at a glance."""
