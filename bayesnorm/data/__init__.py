"""What is kept of the values: mergeable sample statistics for each group."""
