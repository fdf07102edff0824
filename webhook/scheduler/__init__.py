"""What the leader does next, as actions. No I/O, threads or clock: the controller brings those."""
