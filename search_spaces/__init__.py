"""The shipped study files. `study run NAME` finds them here, also in an installed wheel."""
