"""The library: an optimizer is a direction followed by a Keras update rule."""
