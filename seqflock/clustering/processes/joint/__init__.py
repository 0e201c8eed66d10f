"""The paper's distance, on the joint words of all channels, and its Algorithms 1 and 2."""
