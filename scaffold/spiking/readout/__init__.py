"""The prefrontal readout, which turns the spikes of wake replay into predictions."""
