"""The plasticity rules: how they are read, and how they become synapses in Brian2."""
