"""The stored format: schemas, migrations and model files."""
