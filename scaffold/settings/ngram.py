"""Settings of the ideal observer."""

from scaffold.settings.section import Section


class Ngram(Section):
    """The variable-order ideal observer."""
