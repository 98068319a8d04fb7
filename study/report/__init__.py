"""Statistics, tables, figures and the page, from a manifest and the store alone."""
