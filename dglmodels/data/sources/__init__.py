"""One reader for each publisher's layout. Each takes the files that `catalog.py` lists."""
