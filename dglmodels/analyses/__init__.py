"""Stages that study a trained classifier. Any method that stores one can offer them."""
