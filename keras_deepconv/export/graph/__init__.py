"""Reading, resizing and scoring photos in a served graph, with only the ops of TF Serving."""
