"""What depends on how Keras and TensorFlow work inside. No other folder uses a private name."""
