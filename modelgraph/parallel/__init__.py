"""Work shared among threads, processes or a cluster."""
