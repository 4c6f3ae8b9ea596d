"""Figures from a result."""
