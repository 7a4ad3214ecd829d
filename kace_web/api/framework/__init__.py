"""What every API route uses: access, parsing, routing, errors and the schema."""
