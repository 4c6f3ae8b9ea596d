"""What is recorded of the hippocampus, and the ways to look at it or start from it."""
