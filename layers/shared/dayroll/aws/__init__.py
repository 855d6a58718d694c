"""Talking to AWS: clients, retries, transactions and batched sends."""
