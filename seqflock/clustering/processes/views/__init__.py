"""The default: several views of each channel, weighted by how well they show the clusters."""
