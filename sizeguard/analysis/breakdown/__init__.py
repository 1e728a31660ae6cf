"""What is in one build: its files, and the rows of each binary."""
