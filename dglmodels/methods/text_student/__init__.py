"""A backbone that imitates teachers which read the text. It is our own, and follows Hinton et al. (2015)."""
