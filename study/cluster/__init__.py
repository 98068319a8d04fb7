"""Ray: starting or joining it, and running workers as Tune trials."""
