"""The embedders and the cross-encoder."""
