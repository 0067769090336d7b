"""The one schema from which flags, config keys and Python keywords come, and its validation."""
