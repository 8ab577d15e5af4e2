"""A small shop in a throwaway PostgreSQL, mirrored live."""
