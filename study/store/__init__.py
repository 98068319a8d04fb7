"""The results folder: stage results by key, and each study's manifests."""
