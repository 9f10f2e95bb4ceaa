"""The default statistic: several views of the slices, pooled."""
