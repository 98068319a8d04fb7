"""What the methods that use a language model share: loading it, pooling, fine-tuning and ranking class names."""
