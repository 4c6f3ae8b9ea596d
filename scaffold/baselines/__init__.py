"""Learners to compare the spiking model with."""
