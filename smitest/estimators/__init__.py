"""Random slices, and estimates of entropy or information on each."""
