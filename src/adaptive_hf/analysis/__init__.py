"""From runs to tables, verdicts, figures and the report. Never imports TensorFlow."""
