"""GDEM (Liu, Bo and Shi): graph distillation with eigenbasis matching."""
