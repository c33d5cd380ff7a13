"""Dense float64 matrices by finite differences, independent of automatic differentiation."""

import numpy as np
import reference
import tensorflow as tf


def jacobian(function, point, step=1e-6):
    columns = [
        (function(point + e) - function(point - e)) / (2 * step) for e in step * np.eye(len(point))
    ]
    return np.stack([np.ravel(column) for column in columns], axis=1)


def model_jacobian(model, x):
    """∂outputs/∂weights in training mode, with the Dropout mask that the model would draw next."""
    weights = [variable.numpy() for variable in model.trainable_variables]
    state = [variable.numpy() for variable in model.non_trainable_variables]
    call = tf.function(
        lambda w: model.stateless_call(w, state, x, training=True)[0], autograph=False
    )

    def outputs(theta):
        return reference.flat(tf.nest.flatten(call(reference.shaped(theta, weights))))

    return outputs(reference.flat(weights)), jacobian(outputs, reference.flat(weights))
