"""Graph data sets, backbones and methods. Usable without the study system."""
