"""What designs, statistics and nulls share: resamples, their scores, and tails."""
