"""From a model's scores to lists, for serving and evaluation alike."""
