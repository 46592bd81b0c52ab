"""From a graph to a plan: which vendor runs what, in which partitions."""
