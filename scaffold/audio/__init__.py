"""The structure-detection paradigms as sound, and a wav2vec 2.0 model's surprise at them.

The modules need the `audio` extra. Nothing is imported here, so the command line starts quickly.
"""
