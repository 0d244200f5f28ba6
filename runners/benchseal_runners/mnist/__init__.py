"""Train the seven MNIST lessons, or a user's own course. Only the training process imports torch."""
