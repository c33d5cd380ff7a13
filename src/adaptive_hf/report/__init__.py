"""From tables to figures, words and a typeset report. Never imports TensorFlow."""
