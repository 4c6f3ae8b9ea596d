"""The hippocampus and its prefrontal readout."""
