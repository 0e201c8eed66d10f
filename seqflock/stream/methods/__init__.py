"""The clustering methods behind one interface, and the results that they give."""
