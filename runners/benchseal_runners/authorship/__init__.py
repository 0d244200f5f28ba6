"""Check that given weights wrote a bundle's replies, with one forward pass over each request and reply."""
