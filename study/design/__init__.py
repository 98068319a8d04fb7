"""From a Study to configurations and the tasks that they need."""
