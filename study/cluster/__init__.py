"""Ray: starting or joining it, and running packs as Tune trials."""
