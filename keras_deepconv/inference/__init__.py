"""Running models on photos: views, batches, and the runtimes that compute them."""
