"""The result of a run or a sweep, in memory and on disk."""
