"""The models, the task and the control that config/suite.yaml names, as a user's own would be."""
