"""What a method declares: parameters, stages and outputs. Importing it loads no torch."""
