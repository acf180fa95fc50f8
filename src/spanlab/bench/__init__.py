"""spanlab beside its peers: their recipes, and the timings."""
