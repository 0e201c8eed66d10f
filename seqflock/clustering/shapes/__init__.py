"""SeqClu-PV, and the distances that it can work under."""
