"""The leader's threads between requests: running the scheduler's cycles, and executing their actions."""
