"""The user's own tokens and trial logs: read a table, select its trials, and check them."""
