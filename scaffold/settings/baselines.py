"""Settings of the recurrent networks."""

from scaffold.settings.section import Section


class Rnn(Section):
    """The naive RNN."""


class Chunked(Section):
    """The chunked RNN."""
