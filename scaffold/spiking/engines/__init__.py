"""Two ways to turn a plan into the same spikes: Brian2, and a fast kernel."""
