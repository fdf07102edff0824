"""Hardware rules, each behind the hooks of engine/plugin.py."""
