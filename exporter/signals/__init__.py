"""Changes and `now` go in; samples and findings come out. No I/O, no clock, one subject a file."""
