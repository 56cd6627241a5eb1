"""Training. Start at ``loop``, which ``trainer`` and ``loaders`` serve and ``fit`` sets up."""
