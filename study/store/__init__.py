"""The results folder: tasks' records by key, and each study's manifests."""
