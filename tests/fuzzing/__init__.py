"""A seeded mutation fuzzer for everything that sizeguard reads. Run it with `make fuzz`."""
