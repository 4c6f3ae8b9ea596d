"""Finding the settings at which a learner is most like people."""
