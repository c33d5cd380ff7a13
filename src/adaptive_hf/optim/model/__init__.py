"""A Keras model and its loss as a pure function of the weights."""
