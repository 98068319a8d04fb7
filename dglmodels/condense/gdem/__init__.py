"""GDEM: graph distillation with eigenbasis matching."""
