"""A simulator of sleep-dependent sequence learning."""
