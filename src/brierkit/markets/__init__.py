"""Clients for prediction markets' public APIs. They save replies, and the layouts read them.

This is the only part of brierkit that opens a connection to another machine. `client` paces,
retries and pages; `store` keeps what has come; `run` drives both; each venue has a module that
says which requests make up an event.
"""
