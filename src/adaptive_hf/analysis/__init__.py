"""From runs to tables and statistics: numbers only. Never imports TensorFlow."""
