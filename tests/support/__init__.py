"""What the tests share: models, files, and ways to call the product."""
