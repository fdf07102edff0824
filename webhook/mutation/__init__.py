"""From a decision to the object as it should be stored."""
