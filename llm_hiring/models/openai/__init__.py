"""OpenAI-compatible servers: requests, faults, rate limits and batches."""
