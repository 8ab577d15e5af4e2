"""A small shop in a throwaway PostgreSQL, mirrored live, and a Kafka topic of its clicks."""
