"""Chen and Zhu's classifier: image features, a pseudo-Euclidean embedding, and increments."""
