"""A study's methods: the built-in ones of `dglmodels.methods`, and users' own."""
