"""From a request to finished jobs. Nothing here knows a learner or a task by name."""
