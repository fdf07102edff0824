"""The real scheduler in simulated time: a history played under a policy, and when waiters may start."""
