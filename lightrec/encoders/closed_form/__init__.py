"""Models that are solved once from the graph, instead of trained."""
