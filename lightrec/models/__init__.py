"""Models: the base class of all that can fill `model.encoder`, those that are solved, and the ensemble."""
