"""The public models, with scikit-learn's interface."""
