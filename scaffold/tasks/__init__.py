"""Stimuli and schedules. Nothing here depends on how a learner works."""
