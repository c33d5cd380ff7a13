"""Studies: from a YAML file to training runs."""
