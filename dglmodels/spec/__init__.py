"""The words in which a method declares itself: parameters, stages and outputs. Nothing here imports torch."""
