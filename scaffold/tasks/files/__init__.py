"""The user's own files: typed tokens and trial logs. What has two readings is asked about."""

from scaffold.tasks.files.log import Log, read
from scaffold.tasks.files.options import Letters

__all__ = ["Letters", "Log", "read"]
